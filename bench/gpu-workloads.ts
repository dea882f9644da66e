// The workloads of the GPU benchmark. They run on any device and need no dataset or download.
import '../networks/onnx/no-telemetry.js';
import { openGeneratedRoom } from '../bags/simulator/room/room.js';
import type { Device } from '../compute/gpu/device.js';
import { allocateCloud, type LabeledCloud } from '../core/geometry/cloud.js';
import type { ColorImage, Frame } from '../core/geometry/frame.js';
import { LABEL_SETS, createLabelPalette } from '../core/labels/labels.js';
import type { StampedPose } from '../core/geometry/pose.js';
import {
  DEFAULT_LABEL_PROBABILITY,
  createSegmentationFromLabels,
  type Segmentation,
  type Segmenter,
} from '../core/labels/segmentation.js';
import { SurfelMapper } from '../mapping/mapper.js';
import { getSyntheticTensor } from '../networks/checkpoints/synthetic-weights.js';
import { runWithBestProvider, type DeviceRequest } from '../networks/onnx/runtime.js';
import { computeArgmax } from '../offline/argmax.js';
import { voxelizeCloud } from '../offline/minkunet/label.js';
import { buildMinkowskiNetwork } from '../offline/minkunet/minkowski.js';
import { createSparseGrid } from '../offline/sparse/grid.js';
import { TiledExecutor } from '../offline/sparse/tiled-executor.js';

const FRAME_COUNT = 150;
/** Frames excluded from timing, because kernels are compiled on first use. */
const WARM_UP_FRAME_COUNT = 20;
const SEGMENTATION_INTERVAL = 10;
const VOXEL_SIZE_M = 0.02;
const LABEL_SET = LABEL_SETS.nyu40;

export interface VoxelInput {
  readonly coordinates: Int32Array;
  readonly features: Float32Array;
}

/**
 * The CPU's results for the same input. It includes the input voxels, as rendering on another device may change some.
 */
export interface CpuReference {
  readonly trajectory: readonly StampedPose[];
  readonly cloud: LabeledCloud;
  readonly voxels: VoxelInput;
  readonly voxelClasses: Uint8Array;
}

/**
 * Returns frames of the generated room, an oracle segmenter that returns their ground truth, and the voxelized room.
 */
export async function generateWorkloadInput(device: Device) {
  const room = await openGeneratedRoom(device);
  const frames: Frame[] = [];
  const segmentationsByImage = new Map<ColorImage, Segmentation>();
  for (let index = 0; index < FRAME_COUNT; index++) {
    frames.push(await room.readFrame(index));
    if (index % SEGMENTATION_INTERVAL === 0)
      segmentationsByImage.set(
        frames[index].color,
        createSegmentationFromLabels(await room.readLabels!(index), DEFAULT_LABEL_PROBABILITY),
      );
  }
  const { positionsM, labels } = await room.readSurface!();
  room.close();
  const palette = createLabelPalette(LABEL_SET);
  const colors = new Uint8Array(positionsM.length).map(
    (_, index) => palette[3 * labels[Math.floor(index / 3)] + (index % 3)],
  );
  const { grid, features } = voxelizeCloud({ ...allocateCloud(0), positionsM, colors }, VOXEL_SIZE_M, 3);
  const segmentWithGroundTruth: Segmenter['segment'] = (color) => Promise.resolve(segmentationsByImage.get(color)!);
  return { frames, segmentWithGroundTruth, voxels: { coordinates: grid.coordinates, features } };
}

export async function timeMapping(device: Device, frames: readonly Frame[], segment: Segmenter['segment']) {
  const labeling = { segmenter: { labelSet: LABEL_SET, segment }, every: SEGMENTATION_INTERVAL };
  const mapper = new SurfelMapper(device, {
    poses: 'track',
    maxDepthM: 5,
    labelSet: LABEL_SET,
    segmentation: labeling,
    lockstep: true,
  });
  const processFrames = async (batchFrames: readonly Frame[]) => {
    const startMs = performance.now();
    for (const frame of batchFrames) await mapper.processFrame(frame);
    await mapper.flush();
    return (performance.now() - startMs) / batchFrames.length;
  };
  await processFrames(frames.slice(0, WARM_UP_FRAME_COUNT));
  const frameMs = await processFrames(frames.slice(WARM_UP_FRAME_COUNT));
  const { positionsM, labels } = await mapper.readCloud();
  const trajectory = mapper.getTrajectory();
  await mapper.close();
  return { frameMs, trajectory, cloud: { positionsM, labels } };
}

/** Runs MinkUNet34C with synthetic weights. `passS` is the time of the last pass, including its coordinate maps. */
export async function timeVoxelLabeling(
  { coordinates, features }: VoxelInput,
  request: DeviceRequest,
  passCount: number,
) {
  const network = buildMinkowskiNetwork(getSyntheticTensor);
  const classes = new Uint8Array(coordinates.length / 3);
  const { result: passS, description } = await runWithBestProvider(request, async (provider) => {
    const executor = new TiledExecutor(network, provider, 2);
    try {
      let startMs = 0;
      for (let pass = 0; pass < passCount; pass++) {
        startMs = performance.now();
        await executor.run(createSparseGrid(coordinates), features, 4096, {
          onOutput({ start, end }, logits) {
            const classCount = logits.length / (end - start);
            for (let row = start, offset = 0; row < end; row++)
              classes[row] = computeArgmax(logits.subarray(offset, (offset += classCount))).index;
          },
        });
      }
      return (performance.now() - startMs) / 1000;
    } finally {
      await executor.close();
    }
  });
  return { passS, description, classes };
}
