import type { MapCloud } from '../../core/geometry/cloud.js';
import { UserError } from '../../core/runtime/errors.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { ReconstructedScene } from '../../core/geometry/scene.js';
import { runWithBestProvider } from '../../networks/onnx/runtime.js';
import { computeArgmax } from '../argmax.js';
import type { SceneLabels } from '../scene-labels.js';
import { SYNTHETIC_WEIGHTS, getThreadCount, type MethodSettings } from '../settings.js';
import { downsampleGrid, createSparseGrid, type SparseGrid } from '../sparse/grid.js';
import { TiledExecutor } from '../sparse/tiled-executor.js';
import { loadSparseNetwork } from './weights.js';

const VOXEL_SIZE_M = 0.02;
const MAX_SPARSE_LEVELS = 3;

/**
 * Voxelizes a cloud. With 3 `channels`, a voxel's features are its mean color in [-0.5, 0.5]. With 6 (PonderV2), they
 * are its mean color in [-1, 1] followed by its normalized mean normal.
 */
export function voxelizeCloud({ positionsM, colors, normals }: MapCloud, voxelSizeM: number, channels: number) {
  const voxels = new Int32Array(positionsM.length);
  for (let i = 0; i < voxels.length; i++) voxels[i] = Math.floor(Math.fround(positionsM[i] / voxelSizeM));
  const grid = createSparseGrid(voxels);

  const hasNormals = channels === 6;
  const features = new Float32Array(channels * grid.keys.length);
  const counts = new Uint32Array(grid.keys.length);
  grid.rowByInput.forEach((row, point) => {
    counts[row]++;
    for (let i = 0; i < 3; i++) {
      features[channels * row + i] += colors[3 * point + i];
      if (hasNormals) features[channels * row + 3 + i] += normals[3 * point + i] || 0;
    }
  });
  counts.forEach((count, row) => {
    const offset = channels * row;
    const length = hasNormals ? Math.hypot(features[offset + 3], features[offset + 4], features[offset + 5]) : 0;
    for (let i = offset; i < offset + 3; i++) {
      features[i] = (features[i] / count / 255 - 0.5) * (hasNormals ? 2 : 1);
      if (length > 0) features[i + 3] /= length;
    }
  });
  return { grid, features };
}

/**
 * Counts the consecutive 2x downsamplings, up to `maxLevels`, that retain over 90 % of the voxels. A densely sampled
 * surface retains about 25 %.
 */
function countSparseLevels(grid: SparseGrid, maxLevels: number): number {
  if (maxLevels === 0 || grid.keys.length <= 1000) return 0;
  const parents = downsampleGrid(grid);
  return parents.keys.length > 0.9 * grid.keys.length ? 1 + countSparseLevels(parents, maxLevels - 1) : 0;
}

/** Rejects a cloud that is too sparse for `voxelSizeM`, such as one in millimeters or centimeters. */
function checkPointDensity(grid: SparseGrid, voxelSizeM: number, reporter: Reporter): void {
  const levels = countSparseLevels(grid, MAX_SPARSE_LEVELS);
  const problem = `the point spacing is too large for a voxel size of ${voxelSizeM} m`;
  if (levels === MAX_SPARSE_LEVELS) throw new UserError(`${problem}. Coordinates must be in meters`);
  if (levels > 0) reporter.warn(`${problem}, so labels will be inaccurate`);
}

/** A z extent above this, with a y extent below it, indicates a y-up cloud. */
const MAX_ROOM_HEIGHT_M = 4.5;

function warnIfYUp({ coordinates }: SparseGrid, voxelSizeM: number, reporter: Reporter): void {
  const [extentYM, extentZM] = [1, 2].map((axis) => {
    const sorted = coordinates.filter((_, index) => index % 3 === axis).sort();
    const outlierCount = Math.floor(sorted.length / 100);
    return voxelSizeM * (sorted[sorted.length - 1 - outlierCount] - sorted[outlierCount]);
  });
  if (extentZM < MAX_ROOM_HEIGHT_M || extentYM > MAX_ROOM_HEIGHT_M) return;
  reporter.warn(
    `the cloud spans ${extentZM.toFixed(1)} m in z and ${extentYM.toFixed(1)} m in y. Is y up? The network needs z up`,
  );
}

/** Labels the scene's cloud (z up, in meters) with ScanNet's 20 classes, using MinkUNet34C or PonderV2. */
export async function labelWithMinkUNet(
  { cloud }: ReconstructedScene,
  settings: MethodSettings,
  reporter: Reporter,
): Promise<SceneLabels> {
  const { voxelSize = VOXEL_SIZE_M, memoryMib } = settings;
  const network = await loadSparseNetwork(settings, reporter);
  if (network.input.channels === 6 && !cloud.normals.some(Boolean)) {
    throw new UserError('PonderV2 needs normals, and the input has neither nx, ny and nz properties nor faces');
  }
  const { grid, features } = voxelizeCloud(cloud, voxelSize, network.input.channels);
  checkPointDensity(grid, voxelSize, reporter);
  warnIfYUp(grid, voxelSize, reporter);

  const labelSet = LABEL_SETS.scannet20;
  const classCount = labelSet.classes.length;
  const ids = new Uint16Array(grid.keys.length);
  const probabilities = new Float32Array(grid.keys.length);
  const { description } = await runWithBestProvider(settings, async (provider) => {
    const executor = new TiledExecutor(network, provider, getThreadCount(settings));
    await executor
      .run(grid, features, memoryMib, {
        onProgress: (done, total) => reporter.progress('Labeling', done, total, `of ${ids.length} voxels`),
        onOutput({ start, end }, logits) {
          for (let row = start, offset = 0; row < end; row++) {
            const { index, probability } = computeArgmax(logits.subarray(offset, (offset += classCount)));
            ids[row] = labelSet.classes[index].id;
            probabilities[row] = probability;
          }
        },
      })
      .finally(() => executor.close());
  });
  reporter.info(`Network:  ${description}`);
  return {
    labels: new Uint16Array(grid.rowByInput.map((row) => ids[row])),
    confidences: new Float32Array(grid.rowByInput.length).map((_, point) => probabilities[grid.rowByInput[point]]),
    labelSet,
    untrained: settings.weights === SYNTHETIC_WEIGHTS,
  };
}
