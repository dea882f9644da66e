import { Tensor } from '../onnx/onnxruntime.js';
import { ONNX_ELEMENT_TYPES, OnnxGraphBuilder, type GraphValue } from '../onnx/graph.js';
import { createInferenceSession } from '../onnx/runtime.js';
import { foldInputAffine, type LinearLayer } from '../checkpoints/tensors.js';
import { addHeadLogits } from '../segmenter/head.js';
import type { TrainingPlan } from './training-plan.js';
import type { SegmentationHead } from '../segmenter/model.js';
import type { PatchSample } from './samples.js';

// Hyperparameters, tuned on a held-out split of NYUv2's training images.
const HIDDEN_UNITS = { small: 64, large: 256 };
const LARGE_HEAD_MIN_CLASSES = 8;
const BATCH_SIZE = 512;
const EPOCHS = 7;
const MIN_STEPS = 100;
const LEARNING_RATE = 2e-3;
const WEIGHT_DECAY = 0.4;
const DROPOUT = 0.5;
/** Prior probability that a pixel of an added class is unannotated. */
const UNANNOTATED_PROBABILITY = 0.3;
/** A rare added class is oversampled toward `targetFraction` of a batch, by a factor of at most `maxRepeats`. */
const OVERSAMPLING = { targetFraction: 0.02, maxRepeats: 10 };

interface FeatureStatistics {
  /** feature · `scale` + `shift` has zero mean and unit variance. */
  readonly scale: Float32Array;
  readonly shift: Float32Array;
}

function computeFeatureStatistics(samples: readonly PatchSample[]): FeatureStatistics {
  const channels = samples[0].features.length;
  const [means, squares] = [new Float64Array(channels), new Float64Array(channels)];
  const subset = samples.filter((_, index) => index % Math.ceil(samples.length / 20_000) === 0);
  for (const { features, quantizationScale } of subset) {
    for (let i = 0; i < channels; i++) {
      means[i] += (quantizationScale * features[i]) / subset.length;
      squares[i] += (quantizationScale * features[i]) ** 2 / subset.length;
    }
  }
  const scale = Float32Array.from(means, (mean, i) => 1 / Math.sqrt(squares[i] - mean ** 2 + 1e-4));
  return { scale, shift: scale.map((factor, i) => -factor * means[i]) };
}

const computeMeanFraction = (samples: readonly PatchSample[], index: number): number =>
  samples.reduce((sum, { classFractions }) => sum + classFractions[index], 0) / (255 * samples.length);

/** Pads the layer with zero weights and biases to `outputs` outputs. */
function padOutputs({ weight, bias }: LinearLayer, outputs: number): LinearLayer {
  const result = { weight: new Float32Array((outputs * weight.length) / bias.length), bias: new Float32Array(outputs) };
  result.weight.set(weight);
  result.bias.set(bias);
  return result;
}

/** Returns a head whose logits are the sum of both heads' logits. */
function sumHeads(firstHead: SegmentationHead, secondHead: SegmentationHead): SegmentationHead {
  const concatenateArrays = (...parts: Float32Array[]) => Float32Array.from(parts.flatMap((part) => [...part]));
  const getWeightRow = ({ hidden: { bias }, scores }: SegmentationHead, row: number) =>
    scores.weight.subarray(row * bias.length, (row + 1) * bias.length);
  const rows = [...firstHead.scores.bias.keys()].flatMap((row) => [
    getWeightRow(firstHead, row),
    getWeightRow(secondHead, row),
  ]);
  return {
    hidden: {
      weight: concatenateArrays(firstHead.hidden.weight, secondHead.hidden.weight),
      bias: concatenateArrays(firstHead.hidden.bias, secondHead.hidden.bias),
    },
    scores: {
      weight: concatenateArrays(...rows),
      bias: firstHead.scores.bias.map((value, row) => value + secondHead.scores.bias[row]),
    },
  };
}

/**
 * Builds a graph that outputs the batch cross-entropy gradient of each parameter. The logits are added to those of
 * `base`. The target of an unannotated pixel is the head's posterior given that it is unannotated: added classes are
 * down-weighted by `UNANNOTATED_PROBABILITY`, so a missed instance is not a hard negative. The remaining mass follows
 * `plan.unannotatedPolicy`.
 */
function buildGradientGraph(
  { scale, shift }: FeatureStatistics,
  plan: TrainingPlan,
  base: SegmentationHead | undefined,
): OnnxGraphBuilder {
  const graph = new OnnxGraphBuilder();
  const addOp = (name: string, ...inputs: GraphValue[]) => graph.addOp(name, inputs);
  const addReduceSum = (x: GraphValue, axis: number) => addOp('ReduceSum', x, graph.addInt64Constant(axis));
  const addChannelConstant = (value: (channel: number) => number) =>
    graph.addConstant(Float32Array.from(plan.channelIds.keys(), value));
  const addChannelMask = (addedValue: number, otherValue: number) =>
    addChannelConstant((channel) => (plan.addedChannels.includes(channel) ? addedValue : otherValue));
  const [w1, b1, w2, b2, annotated, unannotated] = ['w1', 'b1', 'w2', 'b2', 'drawn', 'undrawn'].map((name) =>
    graph.addInput(name),
  );

  const features = addOp(
    'Mul',
    graph.addOp('Cast', [graph.addInput('features', 'int8')], { to: ONNX_ELEMENT_TYPES.float32 }),
    graph.addInput('steps'),
  );
  const standardized = addOp('Add', addOp('Mul', features, graph.addConstant(scale)), graph.addConstant(shift));
  const x = addOp('Mul', standardized, graph.addInput('dropout'));
  const hidden = addOp('Relu', graph.addOp('Gemm', [x, w1, b1], { transB: 1 }));
  const prior = base ? addHeadLogits(graph, features, base) : addChannelConstant(() => 0);
  const probabilities = addOp('Softmax', addOp('Add', graph.addOp('Gemm', [hidden, w2, b2], { transB: 1 }), prior));

  const baseDistribution = addOp('Softmax', addOp('Add', prior, addChannelMask(-1e4, 0)));
  const baseMass = addReduceSum(addOp('Mul', probabilities, addChannelMask(0, 1)), 1);
  const posterior = addOp(
    'Add',
    addOp('Mul', probabilities, addChannelMask(UNANNOTATED_PROBABILITY, 0)),
    addOp('Mul', baseDistribution, baseMass),
  );
  const targets = addOp(
    'Add',
    annotated,
    addOp('Mul', posterior, addOp('Div', unannotated, addReduceSum(posterior, 1))),
  );

  const errors = addOp('Sub', addOp('Mul', probabilities, addReduceSum(targets, 1)), targets);
  const logitGradient = addOp('Mul', errors, addChannelConstant((channel) => Number(plan.trainableChannels.includes(channel)))); // prettier-ignore
  const hiddenGradient = addOp('Mul', addOp('MatMul', logitGradient, w2), addOp('Sign', hidden));
  graph.addOutput('dw1', graph.addOp('Gemm', [hiddenGradient, x], { transA: 1 }));
  graph.addOutput('db1', addReduceSum(hiddenGradient, 0));
  graph.addOutput('dw2', graph.addOp('Gemm', [logitGradient, hidden], { transA: 1 }));
  graph.addOutput('db2', addReduceSum(logitGradient, 0));
  return graph;
}

/** A parameter tensor and its AdamW optimizer state. */
class AdamWParameter {
  readonly values: Float32Array;
  readonly tensor: Tensor;
  readonly #firstMoment: Float32Array;
  readonly #secondMoment: Float32Array;

  constructor(
    shape: number[],
    getInitialValue: (index: number) => number,
    private readonly weightDecay: number,
  ) {
    this.values = Float32Array.from({ length: shape.reduce((count, size) => count * size) }, (_, i) =>
      getInitialValue(i),
    );
    this.tensor = new Tensor(this.values, shape);
    this.#firstMoment = new Float32Array(this.values.length);
    this.#secondMoment = new Float32Array(this.values.length);
  }

  /** Applies one AdamW update. `step` is 1-based. */
  applyGradient(gradient: Float32Array, learningRate: number, step: number): void {
    const [values, firstMoment, secondMoment] = [this.values, this.#firstMoment, this.#secondMoment];
    const unbiasedRate = (learningRate * Math.sqrt(1 - 0.99 ** step)) / (1 - 0.9 ** step);
    const decayFactor = 1 - learningRate * this.weightDecay;
    for (let i = 0; i < values.length; i++) {
      firstMoment[i] = 0.9 * firstMoment[i] + 0.1 * gradient[i];
      secondMoment[i] = 0.99 * secondMoment[i] + 0.01 * gradient[i] * gradient[i];
      values[i] = decayFactor * values[i] - (unbiasedRate * firstMoment[i]) / (Math.sqrt(secondMoment[i]) + 1e-6);
    }
  }
}

function oversampleRareClasses(samples: readonly PatchSample[], addedChannels: readonly number[]): PatchSample[] {
  const extras = addedChannels.map(
    (channel) =>
      Math.min(
        OVERSAMPLING.maxRepeats,
        Math.max(1, OVERSAMPLING.targetFraction / computeMeanFraction(samples, 1 + channel)),
      ) - 1,
  );
  return samples.flatMap((sample) => {
    const extra = addedChannels.reduce(
      (sum, channel, i) => sum + (extras[i] * sample.classFractions[1 + channel]) / 255,
      0,
    );
    return Array<PatchSample>(1 + Math.round(extra)).fill(sample);
  });
}

/** Trains a two-layer MLP head on `samples` with AdamW, input dropout and a cosine learning rate schedule. */
export async function trainHead(
  samples: readonly PatchSample[],
  plan: TrainingPlan,
  random: () => number,
  onProgress: (done: number, stepCount: number) => void,
): Promise<SegmentationHead> {
  const [channels, classCount] = [samples[0].features.length, plan.channelIds.length];
  const base =
    typeof plan.unannotatedPolicy === 'string'
      ? undefined
      : { ...plan.unannotatedPolicy, scores: padOutputs(plan.unannotatedPolicy.scores, classCount) };
  const hiddenUnitCount =
    plan.trainableChannels.length < LARGE_HEAD_MIN_CLASSES ? HIDDEN_UNITS.small : HIDDEN_UNITS.large;
  const statistics = computeFeatureStatistics(samples);
  const oversampled = oversampleRareClasses(samples, plan.addedChannels);
  // Initialize biases to the log class priors. Otherwise all hidden units learn the dominant "none" class, and the
  // annotated classes are represented only by their bias.
  const getInitialBias = (channel: number) =>
    plan.unannotatedPolicy === 'none'
      ? Math.log(0.001 + computeMeanFraction(oversampled, (1 + channel) % classCount))
      : 0;
  const parameters = {
    w1: new AdamWParameter([hiddenUnitCount, channels], () => (2 * random() - 1) / Math.sqrt(channels), WEIGHT_DECAY),
    b1: new AdamWParameter([hiddenUnitCount], () => 0, 0),
    // Rows of non-trainable channels receive no gradient and stay 0.
    w2: new AdamWParameter([classCount, hiddenUnitCount], () => 0, WEIGHT_DECAY),
    b2: new AdamWParameter([classCount], getInitialBias, 0),
  };

  const features = new Int8Array(BATCH_SIZE * channels);
  const [quantizationScales, unannotated, annotated] = [1, 1, classCount].map(
    (width) => new Float32Array(BATCH_SIZE * width),
  );
  // Each batch's dropout mask is a random window into one long mask, which avoids a random draw per feature.
  const masks = new Float32Array(2 * features.length).map(() => (random() < DROPOUT ? 0 : 1 / (1 - DROPOUT)));
  const inputs = {
    ...Object.fromEntries(Object.entries(parameters).map(([name, { tensor }]) => [name, tensor])),
    features: new Tensor(features, [BATCH_SIZE, channels]),
    steps: new Tensor(quantizationScales, [BATCH_SIZE, 1]),
    undrawn: new Tensor(unannotated, [BATCH_SIZE, 1]),
    drawn: new Tensor(annotated, [BATCH_SIZE, classCount]),
  };

  // One thread makes the summation order independent of the core count.
  const session = await createInferenceSession(buildGradientGraph(statistics, plan, base), 'cpu', 1);
  const stepCount = Math.max(MIN_STEPS, Math.round((EPOCHS * samples.length) / BATCH_SIZE));
  for (let step = 1; step <= stepCount; step++) {
    for (let row = 0; row < BATCH_SIZE; row++) {
      const sample = oversampled[Math.floor(random() * oversampled.length)];
      features.set(sample.features, row * channels);
      quantizationScales[row] = sample.quantizationScale;
      unannotated[row] = sample.classFractions[0];
      annotated.set(sample.classFractions.subarray(1), row * classCount);
    }
    const start = Math.floor(random() * features.length);
    const dropout = new Tensor(masks.subarray(start, start + features.length), [BATCH_SIZE, channels]);
    const gradients = await session.run({ ...inputs, dropout });
    const learningRate = (LEARNING_RATE * (1 + Math.cos((Math.PI * step) / stepCount))) / 2;
    for (const [name, parameter] of Object.entries(parameters)) {
      parameter.applyGradient(gradients[`d${name}`].data as Float32Array, learningRate, step);
    }
    onProgress(step, stepCount);
  }
  await session.release();

  const { w1, b1, w2, b2 } = parameters;
  const head = {
    hidden: foldInputAffine({ weight: w1.values, bias: b1.values }, statistics.scale, statistics.shift),
    scores: { weight: w2.values, bias: b2.values },
  };
  return base ? sumHeads(base, head) : head;
}
