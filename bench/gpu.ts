import { existsSync, readFileSync } from 'node:fs';
import { deserialize } from 'node:v8';
import { openDevice } from '../compute/gpu/device.js';
import { findNearestWithinRadius } from '../compute/spatial/nearest-neighbors.js';
import { computePoseDistance } from '../core/geometry/pose.js';
import { startWorker } from '../core/runtime/worker.js';
import type { DeviceRequest } from '../networks/onnx/runtime.js';
import type { Measurement, Suite } from './context.js';
import type { NetworkApi } from './gpu-network.worker.js';
import { generateWorkloadInput, timeVoxelLabeling, timeMapping, type CpuReference } from './gpu-workloads.js';
import { KernelTimer } from './kernel-timer.js';

/** The CPU reference results. The file exists only in the archive of `npm run pack-gpu`. */
const REFERENCE_URL = new URL('../../gpu-reference.bin', import.meta.url);
const MATCH_RADIUS_M = 0.01;

const computePercentage = (values: ArrayLike<number>, predicate: (value: number, index: number) => boolean): number =>
  (100 * Array.from(values).filter(predicate).length) / values.length;

function compareToReference(actual: Omit<CpuReference, 'voxels'>, reference: CpuReference): Measurement[] {
  const poseErrors = reference.trajectory.map(({ pose }, index) =>
    actual.trajectory[index]
      ? computePoseDistance(pose, actual.trajectory[index].pose)
      : { distanceM: NaN, angleRad: NaN },
  );
  const nearestReference = findNearestWithinRadius(reference.cloud.positionsM, actual.cloud.positionsM, MATCH_RADIUS_M);
  const nearestActual = findNearestWithinRadius(actual.cloud.positionsM, reference.cloud.positionsM, MATCH_RADIUS_M);
  const hasSameLabel = (referenceIndex: number, surfel: number) =>
    reference.cloud.labels[referenceIndex] === actual.cloud.labels[surfel];
  const hasSameClass = (value: number, voxel: number) => value === reference.voxelClasses[voxel];
  const getMaxError = (key: 'distanceM' | 'angleRad') => Math.max(...poseErrors.map((poseError) => poseError[key]));
  return [
    {
      name: 'Maximum translation difference from the CPU reference',
      value: 1000 * getMaxError('distanceM'),
      unit: 'mm',
      atMost: 2,
    },
    {
      name: 'Maximum rotation difference from the CPU reference',
      value: (180 / Math.PI) * getMaxError('angleRad'),
      unit: 'degrees',
      atMost: 0.1,
    },
    {
      name: 'Surfels within 1 cm of a reference surfel',
      value: computePercentage(nearestReference, (index) => index >= 0),
      unit: '%',
      atLeast: 98,
    },
    {
      name: 'Reference surfels within 1 cm of a surfel',
      value: computePercentage(nearestActual, (index) => index >= 0),
      unit: '%',
      atLeast: 98,
    },
    {
      name: 'Surfels with the label of the nearest reference surfel',
      value: computePercentage(nearestReference, hasSameLabel),
      unit: '%',
      atLeast: 96,
    },
    {
      name: 'MinkUNet34C voxels with the reference class',
      value: computePercentage(actual.voxelClasses, hasSameClass),
      unit: '%',
      atLeast: 99,
    },
  ];
}

/** Maps `frames` again, since timestamp queries slow the host, and returns the device time of each kernel per frame. */
async function timeKernels(...[device, frames, segment]: Parameters<typeof timeMapping>): Promise<Measurement[]> {
  const timer = new KernelTimer(device);
  await timeMapping(timer.device, frames, segment);
  return (await timer.readTimes()).map(({ kernelName, dispatchCount, totalMs }) => ({
    name: `Kernel ${kernelName}, ${(dispatchCount / frames.length).toFixed(1)} dispatches per frame`,
    value: (1000 * totalMs) / frames.length,
    unit: 'µs per frame',
  }));
}

/** Times mapping and the networks. The speed thresholds apply only on a GPU, not on a software driver. */
export const benchmarkGpu: Suite = async () => {
  const reference = existsSync(REFERENCE_URL) ? (deserialize(readFileSync(REFERENCE_URL)) as CpuReference) : undefined;
  const device = await openDevice();
  const request: DeviceRequest = { device: 'auto', hasGpu: !device.isCpu };
  const { frames, segmentWithGroundTruth, voxels } = await generateWorkloadInput(device);
  const mapped = await timeMapping(device, frames, segmentWithGroundTruth);

  const kernelTimes = device.root.device.features.has('timestamp-query')
    ? await timeKernels(device, frames, segmentWithGroundTruth)
    : [];

  const network = startWorker<NetworkApi>(new URL('./gpu-network.worker.js', import.meta.url));
  const networkDevice = await network.call((api) => api.open(request));
  const labeled = await timeMapping(device, frames, (color) => network.call((api) => api.segment(color)));
  await network.close();
  const unet = await timeVoxelLabeling(reference?.voxels ?? voxels, request, 2);
  console.log(`Kernels: ${device.description}\nSegmenter: ${networkDevice}\nMinkUNet34C: ${unet.description}`);

  const applyIfGpu = (threshold: Partial<Measurement>) => (device.isCpu ? {} : threshold);
  return [
    { name: 'mapMs at 640 x 480', value: mapped.frameMs, unit: 'ms', ...applyIfGpu({ atMost: 1 }) },
    {
      name: 'With the network on every 10th frame',
      value: 1000 / labeled.frameMs,
      unit: 'frames/s',
      ...applyIfGpu({ atLeast: 500 }),
    },
    {
      name: `MinkUNet34C, a room of ${unet.classes.length} voxels of 2 cm`,
      value: unet.passS,
      unit: 's',
      ...applyIfGpu({ atMost: 0.3 }),
    },
    ...(reference ? compareToReference({ ...mapped, voxelClasses: unet.classes }, reference) : []),
    ...kernelTimes,
  ];
};
