import { Tensor } from '../../networks/onnx/onnxruntime.js';
import { UserError } from '../../core/runtime/errors.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { ReconstructedScene } from '../../core/geometry/scene.js';
import { ENET_INPUT_SIZE, buildEnetGraph, createEnetInput } from '../../networks/segmenter/enet.js';
import { createInferenceSession, runWithBestProvider } from '../../networks/onnx/runtime.js';
import { computeArgmax } from '../argmax.js';
import type { SceneLabels } from '../scene-labels.js';
import { SYNTHETIC_WEIGHTS, getThreadCount, type MethodSettings } from '../settings.js';
import { JOINT_CLASS_COUNT, WINDOW_HEIGHT_VOXELS, JointNetwork } from './network.js';
import { downsampleView, subsampleViews, type DownsampledView } from './views.js';
import { BLOCK_SIDE_VOXELS, OccupancyVolume, type VoxelBlock } from './volume.js';
import { load3dmvCheckpoints } from './weights.js';
import { WindowBuilder } from './window.js';

const VOXEL_SIZE_M = 0.048;

function assignPointLabels({ points }: VoxelBlock, logits: Float32Array, { labels, confidences }: SceneLabels): void {
  const predictions = new Map<number, ReturnType<typeof computeArgmax>>();
  for (let i = 0; i < points.length; i += 2) {
    const [point, voxel] = [points[i], points[i + 1]];
    const logitOffset =
      JOINT_CLASS_COUNT *
      ((voxel % BLOCK_SIDE_VOXELS ** 2) * WINDOW_HEIGHT_VOXELS + Math.floor(voxel / BLOCK_SIDE_VOXELS ** 2));
    const prediction =
      predictions.get(voxel) ?? computeArgmax(logits.subarray(logitOffset, logitOffset + JOINT_CLASS_COUNT));
    predictions.set(voxel, prediction);
    // The classes "empty" (first) and "unannotated" (last) map to label 0.
    if (prediction.index === 0 || prediction.index === JOINT_CLASS_COUNT - 1) continue;
    labels[point] = prediction.index;
    confidences[point] = prediction.probability;
  }
}

/** Labels `scene` with 3DMV, block by block. Requires posed views and a z-up cloud in meters. */
export async function labelWith3dmv(
  scene: ReconstructedScene,
  settings: MethodSettings,
  reporter: Reporter,
): Promise<SceneLabels> {
  const { voxelSize = VOXEL_SIZE_M } = settings;
  const checkpoints = await load3dmvCheckpoints(settings.weights);
  const posedViews = subsampleViews(scene.views, settings.viewStride);
  if (posedViews.length === 0) {
    throw new UserError(
      '3dmv needs posed images, and the input has none. Pass a run directory, a map or a ScanNet scan with frames.',
    );
  }
  const views: DownsampledView[] = [];
  for (const source of posedViews) {
    views.push(downsampleView(source, await source.read()));
    reporter.progress('Reading views', views.length, posedViews.length);
  }
  const volume = new OccupancyVolume(scene.cloud.positionsM, voxelSize);
  const blocks = [...volume.blocks.values()]
    .filter(({ points }) => points.length > 0)
    .sort((a, b) => a.y - b.y || a.x - b.x);

  const pointCount = scene.cloud.labels.length;
  const result = {
    labels: new Uint16Array(pointCount),
    confidences: new Float32Array(pointCount),
    labelSet: LABEL_SETS.nyu40,
    untrained: settings.weights === SYNTHETIC_WEIGHTS,
  };
  const { result: coveredPointCount, description } = await runWithBestProvider(settings, async (provider) => {
    const enet = await createInferenceSession(buildEnetGraph(checkpoints.enet), provider, getThreadCount(settings));
    const network = await JointNetwork.open(checkpoints.joint, provider, getThreadCount(settings));
    const windows = new WindowBuilder(volume, views, settings.views, async ({ source }) => {
      const image = new Tensor(await createEnetInput((await source.read()).color), [
        1,
        3,
        ENET_INPUT_SIZE.height,
        ENET_INPUT_SIZE.width,
      ]);
      return (await enet.run({ image })).features.data as Float32Array;
    });
    let coveredPointCount = 0;
    try {
      for (const [blockIndex, block] of blocks.entries()) {
        const window = await windows.buildWindow(block);
        if (window) {
          assignPointLabels(block, await network.computeLogits(window), result);
          coveredPointCount += block.points.length / 2;
        }
        reporter.progress('Labeling', blockIndex + 1, blocks.length, `from ${views.length} views`);
      }
    } finally {
      await Promise.all([enet.release(), network.close()]);
    }
    return coveredPointCount;
  });
  reporter.info(`Network:  ${description}`);
  if (coveredPointCount < 0.95 * pointCount) {
    reporter.warn(
      `3dmv left ${Math.round(100 - (100 * coveredPointCount) / pointCount)} % of the points unlabeled: no view observes their window, ` +
        `or they are more than ${(WINDOW_HEIGHT_VOXELS * voxelSize).toFixed(1)} m above the floor`,
    );
  }
  return result;
}
