import { basename, resolve } from 'node:path';
import { getErrorMessage } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { SegmentationNetwork, NetworkSettings } from './network.js';
import { runWithBestProvider, type ExecutionProvider } from '../onnx/runtime.js';
import { Dinov2Backbone, WARMUP_IMAGE } from './backbone.js';
import { BACKBONES } from './dinov2.js';
import { openHeadSession } from './head.js';
import { readDinov2Model, readBundledModel, type Dinov2Model } from './model.js';
import { MODEL_SIZE_NAMES, type ModelSizeName } from './model-sizes.js';

type OpenedNetwork = Omit<SegmentationNetwork, 'description'>;

/** One third of the interval between labeled frames (every 10th at 30 Hz), which leaves GPU time for tracking. */
const MAX_LIVE_INFERENCE_MS = 110;

async function openModel(
  name: string,
  model: Dinov2Model,
  provider: ExecutionProvider,
  reporter: Reporter,
  threadCount?: number,
): Promise<OpenedNetwork> {
  const backbone = await Dinov2Backbone.open(model, provider, reporter, threadCount);
  const head = await openHeadSession(model.head);
  return {
    name: `${name} (${BACKBONES[model.backbone].title})`,
    license: 'Apache-2.0',
    labelSet: model.labelSet,
    channelIds: model.channelIds,
    depth: 'unused',
    computeScores: (color, _depth, pixelCountScale = 1) =>
      head.computeScores(backbone, color, pixelCountScale * model.patchCount, model.mirror),
    async close() {
      await backbone.close();
      await head.close();
    },
  };
}

/**
 * Opens `accurate` on CUDA if it meets `MAX_LIVE_INFERENCE_MS`, and `balanced` otherwise. `accurate` costs 20 times as
 * much and needs another download, so it is not tried on WebGPU, which may be an integrated GPU.
 */
export async function openDefaultModel(
  provider: ExecutionProvider,
  openSize: (name: ModelSizeName) => Promise<OpenedNetwork>,
  reporter: Reporter,
): Promise<OpenedNetwork> {
  if (provider !== 'cuda') return openSize('balanced');
  let accurate: OpenedNetwork | undefined;
  try {
    accurate = await openSize('accurate');
    await accurate.computeScores(WARMUP_IMAGE);
    const startedMs = performance.now();
    await accurate.computeScores(WARMUP_IMAGE);
    const elapsedMs = performance.now() - startedMs;
    if (elapsedMs <= MAX_LIVE_INFERENCE_MS) return accurate;
    reporter.info(
      `Using the balanced model, because accurate takes ${Math.round(elapsedMs)} ms per image (limit: ${MAX_LIVE_INFERENCE_MS} ms).`,
    );
  } catch (error) {
    reporter.warn(`Using the balanced model, because accurate did not start: ${getErrorMessage(error)}`);
  }
  await accurate?.close();
  return openSize('balanced');
}

/** Opens DINOv2 with a trained head. `settings.model` is `default`, a size name or a `semfuse fit` directory. */
export async function openDinov2Network(settings: NetworkSettings, reporter: Reporter): Promise<SegmentationNetwork> {
  const { model, threads: threadCount } = settings;
  const size = MODEL_SIZE_NAMES.find((name) => name === model);
  const customModel = size || model === 'default' ? undefined : await readDinov2Model(model);
  const { result: opened, description } = await runWithBestProvider(settings, (provider) => {
    if (customModel) return openModel(basename(resolve(model)), customModel, provider, reporter, threadCount);
    const openSize = async (name: ModelSizeName) =>
      openModel(name, await readBundledModel(name), provider, reporter, threadCount);
    return size ? openSize(size) : openDefaultModel(provider, openSize, reporter);
  });
  return { ...opened, description };
}
