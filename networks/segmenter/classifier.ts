import { Tensor, type InferenceSession } from '../onnx/onnxruntime.js';
import { createLabelIdMap, getStandardLabelSetName } from '../../core/labels/label-mapping.js';
import type { LabelSet } from '../../core/labels/labels.js';
import {
  DEFAULT_LABEL_PROBABILITY,
  CANDIDATES_PER_PIXEL,
  packCandidate,
  createSegmentationFromLabels,
  type Segmentation,
} from '../../core/labels/segmentation.js';
import { ONNX_ELEMENT_TYPES, OnnxGraphBuilder } from '../onnx/graph.js';
import type { ChannelLabels, ClassScoreMap } from './network.js';
import { createInferenceSession } from '../onnx/runtime.js';

/** Scores are upsampled by an integer factor to about `target` pixels, or downsampled to at most `max` pixels. */
const OUTPUT_PIXELS = { target: 161 * 126, max: 320 * 240 };
/** Limits pixels x channels, and thus the cost for models with many classes. */
const MAX_SCORE_COUNT = 5e6;

function computeOutputSize({ width, height, data }: ClassScoreMap): { width: number; height: number } {
  const maxFactor = Math.sqrt(Math.min(OUTPUT_PIXELS.max / (width * height), MAX_SCORE_COUNT / data.length));
  const targetFactor = Math.max(1, Math.round(Math.sqrt(OUTPUT_PIXELS.target / (width * height))));
  const factor = maxFactor < 1 ? 1 / Math.ceil(1 / maxFactor) : Math.min(targetFactor, Math.floor(maxFactor));
  return { width: Math.ceil(factor * width), height: Math.ceil(factor * height) };
}

/** Converts a network's class scores to a top-k segmentation. Always runs on the CPU provider, which supports TopK. */
export class PixelClassifier {
  /** The class id of each channel in `labelSet`. */
  readonly #idByChannel: number[];
  readonly #selectedChannels: number[];
  /** The class id of each TopK input column. */
  readonly #distinctIds: number[];
  #session: Promise<InferenceSession> | undefined;

  /** `labelSet` is the label set of the output segmentations. */
  constructor(
    channels: ChannelLabels,
    readonly labelSet: LabelSet = channels.labelSet,
  ) {
    const networkIds = channels.channelIds ?? channels.labelSet.classes.map(({ id }) => id);
    const idsInSet = createLabelIdMap(channels.labelSet, labelSet);
    this.#idByChannel = networkIds.map((id) => idsInSet[id]);
    // A benchmark label set requires one of its classes at every pixel, so unmapped channels are dropped and the rest
    // renormalized. For a custom list (only "chair") or a model that lacks some of the classes (only "person"), that
    // would assign those few classes to every pixel.
    const shouldRenormalize =
      getStandardLabelSetName(labelSet) && labelSet.classes.every(({ id }) => this.#idByChannel.includes(id));
    this.#selectedChannels = [...networkIds.keys()].filter(
      (channel) => !shouldRenormalize || this.#idByChannel[channel] !== 0 || networkIds[channel] === 0,
    );
    this.#distinctIds = [...new Set(this.#selectedChannels.map((channel) => this.#idByChannel[channel]))];
  }

  /** All `scores` passed to one classifier must have the same `kind` and `layout`. */
  async classify(scores: ClassScoreMap): Promise<Segmentation> {
    if (scores.kind === 'ids') {
      const labels = new Uint16Array(scores.data.length).map((_, i) => this.#idByChannel[scores.data[i]] ?? 0);
      return createSegmentationFromLabels({ ...scores, data: labels }, DEFAULT_LABEL_PROBABILITY);
    }
    const session = await (this.#session ??= createInferenceSession(this.#buildGraph(scores), 'cpu'));
    const size = computeOutputSize(scores);
    const getTensorShape = ({ width, height }: typeof size) =>
      scores.layout === 'hwc'
        ? [1, height, width, this.#idByChannel.length]
        : [1, this.#idByChannel.length, height, width];
    const outputs = await session.run({
      scores: new Tensor(scores.data, getTensorShape(scores)),
      shape: new Tensor('int64', getTensorShape(size)),
    });
    const probabilities = outputs.probabilities.data as Float32Array;
    const indices = outputs.indices.data as Int32Array;
    const candidateCount = outputs.indices.dims[3];
    const data = new Uint32Array(CANDIDATES_PER_PIXEL * size.width * size.height);
    for (
      let sourceOffset = 0, pixel = 0;
      pixel < data.length;
      sourceOffset += candidateCount, pixel += CANDIDATES_PER_PIXEL
    ) {
      for (let i = 0; i < candidateCount; i++)
        data[pixel + i] = packCandidate(this.#distinctIds[indices[sourceOffset + i]], probabilities[sourceOffset + i]);
    }
    return { ...size, data };
  }

  async close(): Promise<void> {
    await (await this.#session)?.release();
  }

  #buildGraph({ kind, layout }: ClassScoreMap): OnnxGraphBuilder {
    const [selectedChannels, ids] = [this.#selectedChannels, this.#distinctIds];
    const graph = new OnnxGraphBuilder();
    let x = graph.addOp('Resize', [graph.addInput('scores'), '', '', graph.addInput('shape', 'int64')], {
      mode: 'linear',
    });
    if (selectedChannels.length < this.#idByChannel.length) {
      x = graph.addOp('Gather', [x, graph.addInt64Constant(...selectedChannels)], { axis: layout === 'hwc' ? 3 : 1 });
    }
    if (layout === 'chw') x = graph.addOp('Transpose', [x], { perm: [0, 2, 3, 1] });
    if (kind === 'logits') x = graph.addOp('Softmax', [x]);
    else if (selectedChannels.length < this.#idByChannel.length) x = graph.addOp('LpNormalization', [x], { p: 1 });
    if (selectedChannels.length > ids.length) {
      const membership = Float32Array.from(
        selectedChannels.flatMap((channel) => ids.map((id) => Number(this.#idByChannel[channel] === id))),
      );
      x = graph.addOp('MatMul', [x, graph.addConstant(membership, [selectedChannels.length, ids.length])]);
    }
    const [topProbabilities, indices] = graph.addOpWithOutputs(2, 'TopK', [
      x,
      graph.addInt64Constant(Math.min(CANDIDATES_PER_PIXEL, ids.length)),
    ]);
    graph.addOutput('probabilities', topProbabilities);
    graph.addOutput('indices', graph.addOp('Cast', [indices], { to: ONNX_ELEMENT_TYPES.int32 }), 'int32');
    return graph;
  }
}
