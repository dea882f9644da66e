import { allocateCloud } from '../core/geometry/cloud.js';
import { createSeededRandom } from '../core/runtime/random.js';
import { readScanNetScene } from '../bags/datasets/scannet/scene.js';
import type { ScanGroundTruth } from '../bags/datasets/scannet/ground-truth.js';
import { SceneEvaluator } from '../scoring/metrics/scene-evaluator.js';
import { aggregateInstanceScores } from '../scoring/metrics/instance-metrics.js';
import { aggregateLabelScores } from '../scoring/metrics/label-metrics.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import { aggregateSurfaceScores } from '../scoring/metrics/surface-metrics.js';
import type { Suite } from './context.js';

const NOISE_M = 0.01;
const OUTLIER_FRACTION = 0.01;
const WRONG_LABEL_FRACTION = 0.1;
const ROOM_SPACING_M = 10;

/** Tiles copies of `scan` on a grid, truncated to `count` vertices. */
function tileScan(scan: ScanGroundTruth, vertexCount: number): ScanGroundTruth {
  const verticesPerCopy = scan.labels.length;
  const instanceCount = scan.instances!.reduce((maximum, instance) => Math.max(maximum, instance));
  const getCopyIndex = (vertex: number) => Math.floor(vertex / verticesPerCopy);
  const triangles: number[] = [];
  for (let firstIndex = 0; firstIndex < vertexCount; firstIndex += verticesPerCopy) {
    for (let index = 0; index < scan.triangles.length; index += 3) {
      const vertices = [...scan.triangles.subarray(index, index + 3)].map((vertex) => firstIndex + vertex);
      if (Math.max(...vertices) < vertexCount) triangles.push(...vertices);
    }
  }
  return {
    positionsM: new Float32Array(3 * vertexCount).map((_, index) => {
      const copyIndex = getCopyIndex(Math.floor(index / 3));
      return (
        scan.positionsM[index % (3 * verticesPerCopy)] +
        ROOM_SPACING_M * [copyIndex % 5, Math.floor(copyIndex / 5), 0][index % 3]
      );
    }),
    triangles: Uint32Array.from(triangles),
    labels: new Uint16Array(vertexCount).map((_, vertex) => scan.labels[vertex % verticesPerCopy]),
    instances: new Uint16Array(vertexCount).map(
      (_, vertex) =>
        scan.instances![vertex % verticesPerCopy] &&
        scan.instances![vertex % verticesPerCopy] + instanceCount * getCopyIndex(vertex),
    ),
  };
}

/**
 * Samples `count` unordered points from a mesh with position noise, a `OUTLIER_FRACTION` of outliers and a `WRONG_LABEL_FRACTION` of
 * random labels.
 */
export function sampleNoisyCloud({ positionsM, triangles, labels }: ScanGroundTruth, pointCount: number) {
  const random = createSeededRandom(1);
  const cloud = allocateCloud(pointCount);
  for (let point = 0; point < pointCount; point++) {
    const firstIndex = 3 * Math.floor((random() * triangles.length) / 3);
    const [sqrtU, v, spreadM] = [Math.sqrt(random()), random(), random() < OUTLIER_FRACTION ? 0.3 : NOISE_M];
    const weights = [1 - sqrtU, sqrtU * v, sqrtU * (1 - v)];
    for (let axis = 0; axis < 3; axis++) {
      const surfaceCoordinateM = weights.reduce(
        (sum, weight, vertex) => sum + weight * positionsM[3 * triangles[firstIndex + vertex] + axis],
        0,
      );
      cloud.positionsM[3 * point + axis] = surfaceCoordinateM + 2 * spreadM * (random() + random() + random() - 1.5);
    }
    cloud.labels[point] =
      random() < WRONG_LABEL_FRACTION ? 1 + Math.floor(40 * random()) : labels[triangles[firstIndex]];
  }
  return cloud;
}

function timeAllMetrics(scan: ScanGroundTruth, scaleFactor: number, runCount: number): { wallS: number; cpuS: number } {
  const groundTruth = tileScan(scan, 200_000 * scaleFactor);
  const estimate = sampleNoisyCloud(groundTruth, 1_000_000 * scaleFactor);
  const timings = Array.from({ length: runCount }, () => {
    const [startMs, resourceUsage] = [performance.now(), process.cpuUsage()];
    const evaluator = new SceneEvaluator(groundTruth, estimate, { classes: 'scannet20' }).assertOverlap();
    aggregateLabelScores([evaluator.accumulateLabels()]);
    aggregateInstanceScores([evaluator.accumulateInstances()]);
    aggregateSurfaceScores([evaluator.accumulateSurface()]);
    const { user, system } = process.cpuUsage(resourceUsage);
    return { wallS: (performance.now() - startMs) / 1000, cpuS: (user + system) / 1e6 };
  });
  return {
    wallS: computeMedian(timings.map(({ wallS }) => wallS)),
    cpuS: computeMedian(timings.map(({ cpuS }) => cpuS)),
  };
}

export const benchmarkScoring: Suite = async (context) => {
  const { groundTruth } = await readScanNetScene(context.getDataPath('scannet/scene0000_00'));
  const [small, large] = [timeAllMetrics(groundTruth!, 1, 3), timeAllMetrics(groundTruth!, 10, 1)];
  return [
    { name: 'Labels, instances and surface: 1 M points, 200,000 vertices', value: small.wallS, unit: 's', atMost: 2 },
    { name: '  CPU time', value: small.cpuS, unit: 's' },
    {
      name: 'Wall time ratio at ten times the points and vertices',
      value: large.wallS / small.wallS,
      unit: 'times',
      atMost: 13,
    },
    { name: '  CPU time', value: large.cpuS, unit: 's' },
  ];
};
