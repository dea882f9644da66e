import type { InferenceSession, Tensor } from 'onnxruntime-node';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import type { ColorImage, DepthImage } from '../../core/geometry/frame.js';
import { createLabelSet } from '../../core/labels/label-sets.js';
import type { OnnxGraphBuilder } from '../onnx/graph.js';
import type { OnnxManifest } from './manifest.js';
import type { SegmentationNetwork, NetworkSettings, ClassScoreMap } from './network.js';
import { findOutputMismatch, findPortMismatch, resolvePortNames } from './onnx-checks.js';
import { computeInputLayout, createInputTensors, type InputLayout } from './onnx-input.js';
import { getOnnxErrorCause, createInferenceSession, runWithBestProvider } from '../onnx/runtime.js';

export interface OnnxModel {
  /** A graph, or the path of an ONNX file. */
  readonly graph: OnnxGraphBuilder | string;
  readonly manifest: OnnxManifest & { readonly name: string };
  /** The source of the manifest, for error messages. */
  readonly manifestSource: string;
}

const PROBE_COLOR = { width: 8, height: 6, data: new Uint8Array(3 * 48).map((_, i) => 37 * i) };
const PROBE_DEPTH = { width: 8, height: 6, data: new Float32Array(48).map((_, i) => 1 + i / 24) };

function toClassScoreMap({ dims, data }: Tensor, { kind, layout }: OnnxManifest['output']): ClassScoreMap {
  if (kind === 'ids') {
    const [height, width] = dims.filter((dimension) => dimension > 1);
    const ids = new Float32Array(data.length).map((_, i) => Number(data[i]));
    return { width, height, data: ids, kind, layout: 'hwc' };
  }
  const [height, width] = dims.slice(layout === 'nchw' ? 2 : 1);
  return { width, height, data: data as Float32Array, kind, layout: layout === 'nchw' ? 'chw' : 'hwc' };
}

function cropPadding(scores: ClassScoreMap, { canvas, content }: InputLayout): ClassScoreMap {
  const getCroppedLength = (dimension: 'width' | 'height') =>
    Math.max(1, Math.round((scores[dimension] * content[dimension]) / canvas[dimension]));
  const [width, height] = [getCroppedLength('width'), getCroppedLength('height')];
  if (width === scores.width && height === scores.height) return scores;
  const channels = scores.data.length / (scores.width * scores.height);
  const [planes, pixelStride] = scores.layout === 'chw' ? [channels, 1] : [1, channels];
  const data = new Float32Array(width * height * channels);
  for (let row = 0; row < planes * height; row++) {
    const sourceOffset = (Math.floor(row / height) * scores.height + (row % height)) * scores.width * pixelStride;
    data.set(scores.data.subarray(sourceOffset, sourceOffset + width * pixelStride), row * width * pixelStride);
  }
  return { ...scores, width, height, data };
}

/** Opens an ONNX segmenter and runs it on a probe image. Throws a `UserError` if it does not match its manifest. */
export async function openOnnxNetwork(
  { graph, manifest, manifestSource }: OnnxModel,
  settings: NetworkSettings,
): Promise<SegmentationNetwork> {
  const { name, licence: license } = manifest;
  const channels = createLabelSet(name, manifest.classes);
  const modelDescription = typeof graph === 'string' ? graph : name;
  const assertNoMismatch = (mismatch: string | undefined): void => {
    if (mismatch) throw new UserError(`${modelDescription} does not match ${manifestSource}: ${mismatch}`);
  };

  async function runInference(
    session: InferenceSession,
    color: ColorImage,
    depth: DepthImage | undefined,
  ): Promise<Tensor> {
    if (manifest.depth && !depth) throw new UserError(`${name} needs depth, but no depth image was provided`);
    const { inputs, output } = resolvePortNames(session, manifest);
    const tensors = await createInputTensors(manifest, computeInputLayout(color, manifest.input), color, depth);
    return (await session.run(Object.fromEntries(inputs.map((input, index) => [input, tensors[index]])), [output]))[
      output
    ];
  }

  const { result: session, description } = await runWithBestProvider(settings, async (provider) => {
    let session: InferenceSession | undefined;
    try {
      session = await createInferenceSession(graph, provider, settings.threads);
      assertNoMismatch(findPortMismatch(session, manifest));
      assertNoMismatch(findOutputMismatch(await runInference(session, PROBE_COLOR, PROBE_DEPTH), manifest));
      return session;
    } catch (error) {
      await session?.release();
      // Rethrow a GPU provider's error unchanged, so that the next provider is tried.
      if (provider !== 'cpu' || isUserError(error)) throw error;
      if (session) assertNoMismatch(`it fails on an image of that size (${getOnnxErrorCause(error)})`);
      throw new UserError(`cannot load ${modelDescription}: ${getOnnxErrorCause(error)}`);
    }
  });
  return {
    name,
    license,
    description,
    ...channels,
    depth: manifest.depth ? 'required' : 'unused',
    computeScores: async (color, depth) =>
      cropPadding(
        toClassScoreMap(await runInference(session, color, depth), manifest.output),
        computeInputLayout(color, manifest.input),
      ),
    close: () => session.release(),
  };
}
