// 2D evaluation: compares a method's labels with a source's ground-truth label images.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { resizeLabelsToCamera } from '../../bags/datasets/label-images.js';
import type { Source } from '../../bags/source.js';
import type { LabeledCloud } from '../../core/geometry/cloud.js';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import type { LabelImage } from '../../core/geometry/frame.js';
import { decodeScalarImage } from '../../core/io/images.js';
import type { LabelSetName } from '../../core/labels/labels.js';
import { IDENTITY, type Pose, type StampedPose } from '../../core/geometry/pose.js';
import { SILENT_REPORTER, type Reporter } from '../../core/runtime/reporter.js';
import { findNearestStampIndex, interpolatePoseAtStamp } from '../../core/geometry/stamps.js';
import { RateLimitedErrorLog } from '../../core/runtime/rate-limited-log.js';
import { SceneEvaluator } from '../metrics/scene-evaluator.js';
import { convertLabels, decodeLabelIds, LabelIdCooccurrence, getSchemeLabelSet } from '../metrics/label-ids.js';
import { countCoveredPoints, type LabelAccumulator } from '../metrics/label-metrics.js';
import type { IdScheme } from '../metrics/options.js';
import { Reprojector } from '../metrics/reprojection.js';

const MAX_POSE_GAP_S = 0.1;
const STAMP_TOLERANCE_S = 1e-4;

/** A labeled map, which is reprojected into each frame. */
export interface MapEstimate {
  /** `labelSet` defaults to nyu40. */
  readonly map: LabeledCloud & { readonly labelSet?: LabelSetName };
  /** Camera poses in the map's frame, in time order. In a frame without a pose, every pixel is a false negative. */
  readonly poses: readonly StampedPose[];
}

/** One label PNG for each frame, named by the frame's number. For a missing file, every pixel is a false negative. */
export interface ImageEstimate {
  readonly imageDirectory: string;
  readonly ids?: IdScheme;
}

export interface FrameEvaluationOptions {
  readonly classes: LabelSetName;
  readonly signal?: AbortSignal;
  readonly reporter?: Reporter;
}

/**
 * Reads a frame from the source if necessary, and returns a function that compares the estimate with its ground truth.
 */
type FrameComparerFactory = (
  frameIndex: number,
) => Promise<(groundTruth: LabelImage) => LabelAccumulator | Promise<LabelAccumulator>>;

/** Returns at most `maxCount` items at a constant stride, starting with the first. */
export function sampleEvenly<Item>(items: readonly Item[], maxCount: number): Item[] {
  const stride = Math.ceil(items.length / maxCount);
  return items.filter((_, index) => index % stride === 0);
}

/** The returned function gives the pose with a matching stamp, or else interpolates across at most `MAX_POSE_GAP_S`. */
export function createPoseLookup(trajectory: readonly StampedPose[]): (stampS: number) => Pose | undefined {
  const stampsS = trajectory.map(({ stampS }) => stampS);
  return (stampS) => {
    if (trajectory.length === 0) return undefined;
    const nearest = trajectory[findNearestStampIndex(stampsS, stampS)];
    const isMatch = Math.abs(nearest.stampS - stampS) < STAMP_TOLERANCE_S;
    return isMatch ? nearest.pose : interpolatePoseAtStamp(trajectory, stampS, MAX_POSE_GAP_S);
  };
}

function createReprojectionLoader(
  source: Source,
  { map, poses }: MapEstimate,
  classes: LabelSetName,
): FrameComparerFactory {
  const labels = convertLabels(map.labels, map.labelSet ?? 'nyu40', classes);
  const reprojector = new Reprojector({ ...map, labels }, classes);
  const findPose = createPoseLookup(poses);
  return async (frameIndex) => {
    const frame = await source.readFrame(frameIndex);
    const pose = findPose(frame.stampS);
    const depth = pose ? frame.depth : { ...frame.depth, data: new Float32Array(frame.depth.data.length) };
    return (groundTruth) =>
      reprojector.accumulateLabels({ ...frame, depth, groundTruth, mapFromCamera: pose ?? IDENTITY });
  };
}

async function createImageLoader(
  source: Source,
  frameIndices: readonly number[],
  { imageDirectory, ids }: ImageEstimate,
  classes: LabelSetName,
): Promise<{ load: FrameComparerFactory; validateIds: () => void }> {
  const fileNames = await readdir(imageDirectory);
  const fileNamesByNumber = new Map(fileNames.map((name) => [Number(/(\d+)\.png$/i.exec(name)?.[1]), name]));
  if (!frameIndices.some((index) => fileNamesByNumber.has(source.stampsS[index]))) {
    throw new UserError(
      `${imageDirectory} contains no PNG named by a frame number, such as ${source.stampsS[frameIndices[0]]}.png`,
    );
  }
  const scheme = ids ?? (classes === 'nyu13' ? classes : 'nyu40');
  const cooccurrence = new LabelIdCooccurrence();

  async function compareImage(frameIndex: number, groundTruth: LabelImage): Promise<LabelAccumulator> {
    const expected = Uint16Array.from(groundTruth.data);
    const fileName = fileNamesByNumber.get(source.stampsS[frameIndex]);
    const rawIds =
      fileName && resizeLabelsToCamera(await decodeScalarImage(join(imageDirectory, fileName)), source.camera).data;
    const labels = rawIds ? decodeLabelIds(rawIds, scheme) : new Uint16Array(expected.length);
    const evaluator = new SceneEvaluator(
      { labels: expected },
      { labels, labelSet: getSchemeLabelSet(scheme) },
      { classes },
    );
    if (rawIds) cooccurrence.add(expected, Uint16Array.from(rawIds), evaluator.matchedPointIndices);
    return {
      ...evaluator.accumulateLabels(),
      ...countCoveredPoints(
        convertLabels(expected, 'nyu40', classes),
        Int32Array.from(labels, (id) => id - 1),
      ),
      method: "every labelled pixel of each still is compared with the method's label image; one pooled matrix",
    };
  }
  return {
    load: (frameIndex) => Promise.resolve((groundTruth) => compareImage(frameIndex, groundTruth)),
    validateIds: () => cooccurrence.assertSchemes({ reference: 'nyu40', estimate: scheme }, ids ? [] : ['estimate']),
  };
}

/**
 * Returns one accumulator for each of `frameIndices`, which must have ground-truth labels. A frame that the source
 * cannot read is skipped with a warning. An invalid estimate throws.
 */
export async function evaluateFrames(
  source: Source,
  frameIndices: readonly number[],
  estimate: MapEstimate | ImageEstimate,
  { classes, signal, reporter = SILENT_REPORTER }: FrameEvaluationOptions,
): Promise<LabelAccumulator[]> {
  if (frameIndices.length === 0) return [];
  const { load, validateIds } =
    'map' in estimate
      ? { load: createReprojectionLoader(source, estimate, classes), validateIds: undefined }
      : await createImageLoader(source, frameIndices, estimate, classes);
  const readErrors = new RateLimitedErrorLog(reporter, 'cannot score a frame');
  const accumulators: LabelAccumulator[] = [];
  for (const [position, frameIndex] of frameIndices.entries()) {
    if (signal?.aborted) break;
    const [compare, groundTruth] = await Promise.all([load(frameIndex), source.readLabels!(frameIndex)]).catch(
      (error: unknown) => {
        if (!isUserError(error)) throw error;
        readErrors.add(error.message);
        return [];
      },
    );
    if (compare && groundTruth) accumulators.push(await compare(groundTruth));
    reporter.progress('Scoring', position + 1, frameIndices.length);
  }
  validateIds?.();
  return accumulators;
}
