// Substitutes for rclnodejs's generated classes, so that topics and services use semfuse's CDR codec.
import type { MessageType, ServiceType } from '../../msgs/codec.js';
import type { Rcl, RclServiceType, RclType } from './rclnodejs.js';

/** Upper bound on the size of a service's C struct. Strings and sequences are allocated outside the struct. */
const MAX_STRUCT_BYTES = 16_384;

export function toBuffer({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}

export function createRclType({ name }: { readonly name: string }): RclType {
  const [pkgName, subDirectory, interfaceName] = name.split('/');
  return Object.assign(() => {}, { type: () => ({ pkgName, subFolder: subDirectory, interfaceName }) });
}

/**
 * rcl has no serialized services, so the middleware converts between CDR and a C struct, which is treated as opaque.
 * All instances share one buffer: each is consumed immediately, and deserializing into it frees the previous contents.
 */
function createOpaqueStructClass(rcl: Rcl, type: MessageType<unknown>): object {
  const struct = Buffer.alloc(MAX_STRUCT_BYTES);
  return class Struct {
    static type = () => createRclType(type).type();
    static destroyRawROS(): void {}
    constructor(bytes?: Buffer) {
      if (bytes) rcl.deserializeMessage(bytes, Struct);
    }
    toRawROS = () => struct;
    serialize = () => struct;
    deserialize(): void {}
    toPlainObject = (): Buffer => rcl.serializeMessage(this, Struct);
  };
}

export function createRclServiceType(rcl: Rcl, type: ServiceType<unknown, unknown>): RclServiceType {
  const [Request, Response] = [type.request, type.response].map((part) => createOpaqueStructClass(rcl, part));
  return Object.assign(createRclType(type), { Request, Response });
}
