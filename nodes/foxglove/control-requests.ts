// Translates service calls and parameter requests of the Foxglove protocol. docs/foxglove.md describes the access
// rules.
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { MessageType } from '../../msgs/codec.js';
import type { Bus, Service } from '../bus/bus.js';
import { getParameters, setParameter, type NamedParameter } from '../bus/parameter-client.js';
import { SERVICES } from '../topics.js';

export const SERVICE_REQUEST_OPCODE = 2;
const SERVICE_RESPONSE_OPCODE = 3;
/** Size of a service request's header: opcode, service ID, call ID and the length of the encoding name. */
export const CALL_PREFIX_BYTES = 13;
const READ_ONLY_MESSAGE =
  'this server is read-only, since it listens beyond loopback. Start it with --control to allow changes';

/** A service's ID is its index in this array. */
const EXPOSED_SERVICES: Service<unknown, unknown>[] = Object.values(SERVICES);

const describeMessageType = ({ name, schema }: MessageType<unknown>) => ({
  encoding: 'cdr',
  schemaName: name,
  schemaEncoding: 'ros2msg',
  schema,
});

export class ControlRequestHandler {
  constructor(
    private readonly bus: Bus,
    private readonly allowsChanges: boolean,
  ) {}

  get capabilities(): string[] {
    return this.allowsChanges ? ['parameters', 'services'] : ['parameters'];
  }

  /**
   * Returns advertisements for the services that currently have a server. Older clients require `requestSchema` and
   * `responseSchema`; newer clients warn about those fields.
   */
  listServices(withLegacySchemas: boolean) {
    const availableNames = this.allowsChanges ? this.bus.listServiceNames() : [];
    return EXPOSED_SERVICES.map(({ name, type }, id) => ({
      id,
      name,
      type: type.name,
      request: describeMessageType(type.request),
      response: describeMessageType(type.response),
      ...(withLegacySchemas && { requestSchema: type.request.schema, responseSchema: type.response.schema }),
    })).filter(({ name }) => availableNames.includes(this.bus.resolveName(name)));
  }

  /**
   * Handles a binary service request. Returns the binary response, or a JSON failure whose message is also passed to
   * `onFailure`.
   */
  async callService(request: Buffer, onFailure: (message: string) => void): Promise<string | Uint8Array> {
    const [serviceId, callId, encodingBytes] = [1, 5, 9].map((byteOffset) => request.readUInt32LE(byteOffset));
    const payloadOffset = CALL_PREFIX_BYTES + encodingBytes;
    const service = EXPOSED_SERVICES.at(serviceId);
    try {
      if (!this.allowsChanges) throw new UserError(READ_ONLY_MESSAGE);
      if (!service) throw new UserError(`there is no service ${serviceId}`);
      if (request.subarray(CALL_PREFIX_BYTES, payloadOffset).toString() !== 'cdr')
        throw new UserError('a request must be encoded as cdr');
      const response = await this.bus.callService(
        service,
        service.type.request.decode(request.subarray(payloadOffset)),
      );
      const opcode = Buffer.of(SERVICE_RESPONSE_OPCODE);
      return Buffer.concat([opcode, request.subarray(1, payloadOffset), service.type.response.encode(response)]);
    } catch (error) {
      onFailure(`The call to ${service?.name ?? 'a service'} failed: ${getErrorMessage(error)}`);
      return JSON.stringify({ op: 'serviceCallFailure', serviceId, callId, message: getErrorMessage(error) });
    }
  }

  /** Returns a `parameterValues` message. An empty `names` selects all parameters. */
  async getParameterValues(names: readonly string[], id: string | undefined): Promise<string> {
    const parameters = (await getParameters(this.bus)).filter(
      ({ name, value }) => value !== undefined && (names.length === 0 || names.includes(name)),
    );
    return JSON.stringify({ op: 'parameterValues', parameters, id });
  }

  /** Sets the parameters in order, and rejects with the node's reason at the first invalid one. */
  async setParameters(parameters: readonly NamedParameter[]): Promise<void> {
    if (!this.allowsChanges) throw new UserError(READ_ONLY_MESSAGE);
    for (const parameter of parameters) await setParameter(this.bus, parameter);
  }
}
