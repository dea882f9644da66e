import { allocateCloud, type MapCloud } from '../core/geometry/cloud.js';
import { UserError } from '../core/runtime/errors.js';
import type { Frame } from '../core/geometry/frame.js';
import type { Pose } from '../core/geometry/pose.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { ReconstructedScene } from '../core/geometry/scene.js';
import { serveWorker } from '../core/runtime/worker.js';
import type { SceneLabels } from './scene-labels.js';
import type { OfflineMethod, MethodSettings } from './settings.js';

type SceneLabeler = (scene: ReconstructedScene, settings: MethodSettings, reporter: Reporter) => Promise<SceneLabels>;

const LABELERS: Record<OfflineMethod, () => Promise<SceneLabeler>> = {
  refine: async () => (await import('./refine/label.js')).labelWithRefine,
  minkunet: async () => (await import('./minkunet/label.js')).labelWithMinkUNet,
  '3dmv': async () => (await import('./3dmv/label.js')).labelWith3dmv,
};

const LOADERS: Record<OfflineMethod, (settings: MethodSettings, reporter: Reporter) => Promise<unknown>> = {
  refine: async (...args) => (await import('./refine/label.js')).validateRefineModel(...args),
  minkunet: async (...args) => (await import('./minkunet/weights.js')).loadSparseNetwork(...args),
  '3dmv': async ({ weights }) => (await import('./3dmv/weights.js')).load3dmvCheckpoints(weights),
};

/**
 * Returns a reporter whose `progress` throws once a stop is requested. Cancellation is cooperative, because terminating
 * a worker inside ONNX Runtime aborts the process. `stopState` is 1 when requested and 2 when acknowledged.
 */
function createStoppableReporter(reporter: Reporter, stopState: Int32Array): Reporter {
  return {
    info: (message) => reporter.info(message),
    warn: (message) => reporter.warn(message),
    progress(...args) {
      if (Atomics.load(stopState, 0) === 0) return reporter.progress(...args);
      Atomics.store(stopState, 0, 2);
      Atomics.notify(stopState, 0);
      throw new UserError('labeling was stopped');
    },
  };
}

/** Beyond this distance from the origin, float32 precision is too coarse for voxel coordinates. */
const MAX_DISTANCE_M = 100_000;

/** Returns the indices of the points with finite coordinates. Organized clouds mark missing depth with NaN. */
function findFinitePoints({ positionsM, labels }: MapCloud): Uint32Array {
  const finiteIndices = new Uint32Array(labels.length);
  let count = 0;
  for (let point = 0; point < labels.length; point++) {
    const maxAbsCoordinateM = Math.max(
      Math.abs(positionsM[3 * point]),
      Math.abs(positionsM[3 * point + 1]),
      Math.abs(positionsM[3 * point + 2]),
    );
    if (maxAbsCoordinateM <= MAX_DISTANCE_M) finiteIndices[count++] = point;
    else if (Number.isFinite(maxAbsCoordinateM)) {
      throw new UserError(
        `point ${point} is more than ${MAX_DISTANCE_M / 1000} km from the origin; translate the cloud to the origin`,
      );
    }
  }
  if (count === 0) throw new UserError('there are no points to label: the cloud has no point with finite coordinates');
  return finiteIndices.subarray(0, count);
}

function selectPoints(cloud: MapCloud, pointIndices: Uint32Array): MapCloud {
  const subset = allocateCloud(pointIndices.length);
  for (const key of Object.keys(subset) as (keyof MapCloud)[]) {
    const componentCount = subset[key].length / pointIndices.length;
    pointIndices.forEach((point, subsetIndex) =>
      subset[key].set(
        cloud[key].subarray(componentCount * point, componentCount * (point + 1)),
        componentCount * subsetIndex,
      ),
    );
  }
  return subset;
}

const api = {
  async validateWeights(settings: MethodSettings, reporter: Reporter): Promise<void> {
    await LOADERS[settings.method](settings, reporter);
  },

  async labelScene(
    cloud: MapCloud,
    poses: Pose[],
    readView: (index: number) => Promise<Frame>,
    settings: MethodSettings,
    callerReporter: Reporter,
    stopState: Int32Array,
  ): Promise<SceneLabels> {
    const reporter = createStoppableReporter(callerReporter, stopState);
    const views = poses.map((worldFromCamera, index) => ({ worldFromCamera, read: () => readView(index) }));
    const labeler = await LABELERS[settings.method]();
    const finiteIndices = findFinitePoints(cloud);
    const pointCount = cloud.labels.length;
    if (finiteIndices.length === pointCount) return labeler({ cloud, views }, settings, reporter);

    const subsetLabels = await labeler({ cloud: selectPoints(cloud, finiteIndices), views }, settings, reporter);
    const result = { ...subsetLabels, labels: new Uint16Array(pointCount), confidences: new Float32Array(pointCount) };
    finiteIndices.forEach((point, subsetIndex) => {
      result.labels[point] = subsetLabels.labels[subsetIndex];
      result.confidences[point] = subsetLabels.confidences[subsetIndex];
    });
    return result;
  },
};

export type MethodsApi = typeof api;
serveWorker(api);
