import { Tensor, type InferenceSession } from '../onnx/onnxruntime.js';
import type { ColorImage } from '../../core/geometry/frame.js';
import { toSharpImage } from '../../core/io/images.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { buildBackboneGraph, BACKBONES, PATCH_PX, buildPositionEmbeddingGraph } from './dinov2.js';
import { openCachedSession } from './graph-cache.js';
import { downloadToCache } from '../checkpoints/download.js';
import type { ExecutionProvider } from '../onnx/runtime.js';
import { readSafetensors } from '../checkpoints/safetensors.js';
import type { TensorReader } from '../checkpoints/tensors.js';

export interface BackboneConfig {
  readonly backbone: keyof typeof BACKBONES;
  /** The 1-based, ascending indices of the transformer blocks whose outputs are concatenated as patch features. */
  readonly blocks: readonly number[];
  /** Approximate number of patches per image, which determines the inference cost. */
  readonly patchCount: number;
}

export interface PatchGrid {
  readonly rows: number;
  readonly columns: number;
}

/** One feature vector per patch, in row-major order. */
export interface PatchFeatures extends PatchGrid {
  readonly data: Float32Array;
  /** The resized image that was passed to the network. */
  readonly resizedImage: ColorImage;
}

export const WARMUP_IMAGE: ColorImage = { width: 4, height: 3, data: new Uint8Array(3 * 4 * 3) };

/** Returns a grid of about `patchCount` patches that best preserves the image's aspect ratio. */
export function computePatchGrid({ width, height }: { width: number; height: number }, patchCount: number): PatchGrid {
  const rows = Math.min(patchCount, Math.max(1, Math.round(Math.sqrt((patchCount * height) / width))));
  return { rows, columns: Math.round(patchCount / rows) };
}

/** The DINOv2 feature extractor. Opening and inference block the calling thread. */
export class Dinov2Backbone {
  /** Cached by grid size: interpolation costs as much as a few blocks, and refine alternates between two grids. */
  readonly #positionsByGrid = new Map<string, Tensor>();

  private constructor(
    private readonly config: BackboneConfig,
    private readonly backboneSession: InferenceSession,
    private readonly positionSession: InferenceSession,
  ) {}

  /**
   * Downloads the weights and builds the graphs if they are not cached, then runs a warm-up inference. `threadCount`
   * applies to the CPU provider. `syntheticCheckpoint` replaces the weights, for offline benchmarks.
   */
  static async open(
    config: BackboneConfig,
    provider: ExecutionProvider,
    reporter: Reporter,
    threadCount?: number,
    syntheticCheckpoint?: TensorReader,
  ): Promise<Dinov2Backbone> {
    const { weights, channels } = BACKBONES[config.backbone];
    const stem = `${syntheticCheckpoint ? 'untrained-' : ''}${config.backbone}`;
    let checkpoint = syntheticCheckpoint;
    const readCheckpoint = async () => (checkpoint ??= await readSafetensors(await downloadToCache(weights, reporter)));
    const precision = provider === 'cpu' ? 'int8' : 'float32';
    const name = `${stem}-${precision}-${config.blocks.join('-')}`;
    const buildGraph = async () =>
      buildBackboneGraph(await readCheckpoint(), BACKBONES[config.backbone], config.blocks, precision);
    const backbone = new Dinov2Backbone(
      config,
      await openCachedSession(name, provider, buildGraph, threadCount),
      await openCachedSession(
        `${stem}-positions`,
        'cpu',
        async () => buildPositionEmbeddingGraph(await readCheckpoint(), channels),
        1,
      ),
    );
    try {
      // GPU providers compile kernels per input size, so warm up at full size. The CPU needs only a small test run.
      await backbone.computeFeatures(WARMUP_IMAGE, provider === 'cpu' ? 12 : config.patchCount);
    } catch (error) {
      await backbone.close();
      throw error;
    }
    return backbone;
  }

  async computeFeatures(color: ColorImage, patchCount: number, mirror = false): Promise<PatchFeatures> {
    const { rows, columns } = computePatchGrid(color, patchCount);
    const [width, height] = [PATCH_PX * columns, PATCH_PX * rows];
    const pixels = await toSharpImage(color)
      .resize(width, height, { fit: 'fill', kernel: 'cubic' })
      .flop(mirror)
      .raw()
      .toBuffer();
    const { tokens } = await this.backboneSession.run({
      pixels: new Tensor(new Float32Array(pixels), [rows, PATCH_PX, columns, 3 * PATCH_PX]),
      positions: await this.#getPositionEmbeddings([1, BACKBONES[this.config.backbone].channels, rows, columns]),
    });
    const classTokenEnd = tokens.dims[2];
    const data = (tokens.data as Float32Array).subarray(classTokenEnd);
    return { rows, columns, data, resizedImage: { width, height, data: pixels } };
  }

  async close(): Promise<void> {
    await this.backboneSession.release();
    await this.positionSession.release();
  }

  async #getPositionEmbeddings(size: number[]): Promise<Tensor> {
    const cached = this.#positionsByGrid.get(size.join());
    if (cached) return cached;
    const { positions } = await this.positionSession.run({ size: new Tensor('int64', size) });
    if (this.#positionsByGrid.size === 4) this.#positionsByGrid.clear();
    this.#positionsByGrid.set(size.join(), positions);
    return positions;
  }
}
