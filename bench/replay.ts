// Segments frames once and maps them repeatedly, with the ScanNet20 label set and ground-truth poses.
import type { Source } from '../bags/source.js';
import type { Device } from '../compute/gpu/device.js';
import type { Frame } from '../core/geometry/frame.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import type { Pose } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { createSegmentationFromLabels, type Segmentation } from '../core/labels/segmentation.js';
import type { FusionStage } from '../mapping/labels/label-fuser.js';
import { SurfelMapper } from '../mapping/mapper.js';
import { openSegmenter } from '../networks/segmenter/segmenter.js';
import { mapperSettings } from '../nodes/settings.js';
import { convertLabels } from '../scoring/metrics/label-ids.js';

const labelSet = LABEL_SETS.scannet20;
/** Frame stride for a simulated trajectory. The camera rotates by up to 27° over one stride. */
export const SIMULATION_STRIDE = 20;

interface SegmentedView {
  readonly frame: Frame;
  readonly pose: Pose;
  readonly segmentation: Segmentation;
}

export async function readSegmentedViews(
  source: Source,
  stride: number,
  labelSource: 'network' | 'true',
): Promise<SegmentedView[]> {
  const settings = { model: 'default', classes: 'scannet20', device: 'cpu' } as const;
  const network = labelSource === 'network' ? await openSegmenter(settings, SILENT_REPORTER) : undefined;
  const readGroundTruthSegmentation = async (index: number) => {
    const image = await source.readLabels!(index);
    const groundTruth = createSegmentationFromLabels(
      { ...image, data: convertLabels(image.data, 'nyu40', 'scannet20') },
      0.9,
    );
    // Unannotated pixels (class 0) get no candidate, so they add no evidence for any class.
    return { ...groundTruth, data: groundTruth.data.map((candidate) => candidate >>> 16 && candidate) };
  };
  const poses = new Map(source.poses.map(({ stampS, pose }) => [stampS, pose]));
  const views: SegmentedView[] = [];
  for (let index = 0; index < source.stampsS.length; index += stride) {
    const frame = await source.readFrame(index);
    const segmentation = await (network?.segment(frame.color, frame.depth) ?? readGroundTruthSegmentation(index));
    views.push({ frame, pose: poses.get(frame.stampS)!, segmentation });
  }
  await network?.close();
  return views;
}

export async function mapViews(device: Device, views: readonly SegmentedView[], fusion?: FusionStage) {
  const segmentationsByImage = new Map(
    views.map(({ frame, segmentation }) => [frame.color, Promise.resolve(segmentation)]),
  );
  const labeling = {
    every: 1,
    segmenter: { labelSet, segment: (color: Frame['color']) => segmentationsByImage.get(color)! },
  };
  const maxDepthM = mapperSettings.shape.maxDepth.parse(undefined);
  const mapper = new SurfelMapper(device, {
    poses: 'given',
    maxDepthM,
    labelSet,
    segmentation: labeling,
    lockstep: true,
    fusion,
  });
  const usageBefore = process.cpuUsage();
  for (const { frame, pose } of views) await mapper.processFrame(frame, pose);
  await mapper.flush();
  const { user, system } = process.cpuUsage(usageBefore);
  const cloud = await mapper.readCloud();
  await mapper.close();
  return { cloud, cpuMs: (user + system) / 1000 };
}
