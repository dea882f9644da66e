import type { ColorImage, Image } from '../../core/geometry/frame.js';
import { CommandBatch, createReadbackBuffer } from './batch.js';
import type { Device } from './device.js';

const TEXEL_BYTES = { rgba8unorm: 4, r16uint: 2, r32float: 4, depth32float: 4 };
const ROW_ALIGNMENT = 256;

/** A GPU texture used as a render attachment. */
export interface RenderTarget {
  readonly texture: GPUTexture;
  readonly view: GPUTextureView;
  readonly rowBytes: number;
}

export function createRenderTarget(
  { root }: Device,
  { width, height }: Omit<Image<never>, 'data'>,
  format: keyof typeof TEXEL_BYTES,
): RenderTarget {
  const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_SRC;
  const texture = root.device.createTexture({ size: [width, height], format, usage });
  return { texture, view: texture.createView(), rowBytes: width * TEXEL_BYTES[format] };
}

/** Reads several render targets back to the host with one submission and one wait. */
export class RenderTargetReader {
  readonly #device: Device;
  readonly #layouts: (RenderTarget & { offset: number; bytesPerRow: number })[] = [];
  readonly #idleBuffers: GPUBuffer[] = [];
  #byteCount = 0;

  constructor(device: Device, targets: readonly RenderTarget[]) {
    this.#device = device;
    for (const target of targets) {
      const bytesPerRow = Math.ceil(target.rowBytes / ROW_ALIGNMENT) * ROW_ALIGNMENT;
      this.#layouts.push({ ...target, offset: this.#byteCount, bytesPerRow });
      this.#byteCount += bytesPerRow * target.texture.height;
    }
  }

  /**
   * Returns the texels after all previously submitted commands. The targets may be rendered to again before it
   * resolves.
   */
  async read(): Promise<Image<ArrayBuffer>[]> {
    const buffer = this.#idleBuffers.pop() ?? createReadbackBuffer(this.#device, this.#byteCount);
    const batch = new CommandBatch(this.#device);
    for (const { texture, offset, bytesPerRow } of this.#layouts) {
      batch.encoder.copyTextureToBuffer({ texture }, { buffer, offset, bytesPerRow }, [texture.width, texture.height]);
    }
    const images = await batch.submitAndRead(buffer, this.#byteCount, (mapped) =>
      this.#layouts.map(({ texture: { width, height }, offset, bytesPerRow, rowBytes }) => {
        const bytes = new Uint8Array(rowBytes * height);
        for (let row = 0; row < height; row++)
          bytes.set(new Uint8Array(mapped, offset + row * bytesPerRow, rowBytes), row * rowBytes);
        return { width, height, data: bytes.buffer };
      }),
    );
    this.#idleBuffers.push(buffer);
    return images;
  }

  destroy(): void {
    for (const buffer of this.#idleBuffers.splice(0)) buffer.destroy();
  }
}

/** Converts RGBA texels to RGB in place, reusing the buffer of `data`. */
export function convertRgbaToRgb({ width, height, data }: Image<ArrayBuffer>): ColorImage {
  const words = new Uint32Array(data);
  const alignedTexelCount = words.length - (words.length % 4);
  for (let sourceIndex = 0, targetIndex = 0; sourceIndex < alignedTexelCount; sourceIndex += 4, targetIndex += 3) {
    words[targetIndex] = (words[sourceIndex] & 0xffffff) | (words[sourceIndex + 1] << 24);
    words[targetIndex + 1] = ((words[sourceIndex + 1] >>> 8) & 0xffff) | (words[sourceIndex + 2] << 16);
    words[targetIndex + 2] = ((words[sourceIndex + 2] >>> 16) & 0xff) | (words[sourceIndex + 3] << 8);
  }
  const bytes = new Uint8Array(data);
  for (let texel = alignedTexelCount; texel < words.length; texel++)
    bytes.copyWithin(3 * texel, 4 * texel, 4 * texel + 3);
  return { width, height, data: bytes.subarray(0, 3 * words.length) };
}
