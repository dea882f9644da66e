import { isBagPath, openSource } from '../bags/open.js';
import type { TopicCount } from '../bags/rosbag/reader.js';
import { getLabeledFrameIndices, type Source, type SourceOptions } from '../bags/source.js';
import type { Camera } from '../core/geometry/camera.js';
import { isUserError } from '../core/runtime/errors.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { interpolatePoseAtStamp } from '../core/geometry/stamps.js';

const MAX_POSE_GAP_S = 0.02;
/** A prime, so that the sampled pixels do not align in columns. */
const PIXEL_STRIDE = 31;
/** A median depth outside this range indicates a wrong depth unit. */
const PLAUSIBLE_DEPTH_M = { min: 0.1, max: 20 };

export interface SourceSummary {
  readonly kind: string;
  readonly frameCount: number;
  readonly hasSingleFrames: boolean;
  readonly durationS: number;
  readonly camera: Camera;
  /** Median of the middle frame's valid depths. Null if it has none or is unreadable. */
  readonly medianDepthM: number | null;
  readonly posedFrameCount: number;
  readonly labeledFrameCount: number;
  readonly surfacePointCount: number;
  /** One message for each input that mapping or scoring requires and the source lacks. */
  readonly missingInputs: readonly string[];
}

/** A bag from which no RGB-D frames can be read. `missingInputs` gives the cause. */
export type UnmappableSourceSummary = Pick<SourceSummary, 'kind' | 'missingInputs'>;

export interface SourceInspection {
  readonly summary: SourceSummary | UnmappableSourceSummary;
  /** Defined only if the source is a bag. */
  readonly bag?: { readonly topics: readonly TopicCount[]; readonly messageCount: number };
}

async function readMedianDepthM(source: Source): Promise<number | null> {
  const middleIndex = source.stampsS.length >> 1;
  const { depth } = await (source.readEncoded?.(middleIndex) ?? source.readFrame(middleIndex));
  const depthsM = new Float32Array(Math.ceil(depth.data.length / PIXEL_STRIDE))
    .map((_, index) => depth.data[index * PIXEL_STRIDE])
    .filter((depthM) => depthM > 0 && depthM < Infinity)
    .sort();
  return depthsM.at(depthsM.length >> 1) ?? null;
}

async function summarizeSource(source: Source, reporter: Reporter): Promise<SourceSummary> {
  const { kind, camera, stampsS, poses, stills: hasSingleFrames = false } = source;
  const logUserError = (error: unknown): null => {
    if (!isUserError(error)) throw error;
    reporter.warn(error.message);
    return null;
  };
  const medianDepthM = await readMedianDepthM(source).catch(logUserError);
  const surfacePointCount = (await source.readSurface?.().catch(logUserError))?.labels.length ?? 0;
  const posedFrameCount = stampsS.filter((stampS) => interpolatePoseAtStamp(poses, stampS, MAX_POSE_GAP_S)).length;
  const labeledFrameCount = getLabeledFrameIndices(source).length;
  const isDepthImplausible =
    medianDepthM !== null && (medianDepthM < PLAUSIBLE_DEPTH_M.min || medianDepthM > PLAUSIBLE_DEPTH_M.max);
  const missingInputs = [
    isDepthImplausible && 'for mapping: a likely depth unit (see --depth-scale)',
    posedFrameCount === 0 && !hasSingleFrames && 'for scoring the trajectory, and for --poses given or prior: poses',
    surfacePointCount === 0 && labeledFrameCount === 0 && 'for scoring labels: a labeled surface or label images',
  ].filter((message) => message !== false);
  return {
    kind,
    frameCount: stampsS.length,
    hasSingleFrames,
    durationS: hasSingleFrames ? 0 : stampsS.at(-1)! - stampsS[0],
    camera,
    medianDepthM,
    posedFrameCount,
    labeledFrameCount,
    surfacePointCount,
    missingInputs,
  };
}

/** Lists the topics even if the bag cannot be mapped, since they show the cause. */
async function inspectBag(path: string, options: SourceOptions, reporter: Reporter): Promise<SourceInspection> {
  const { BagIndex } = await import('../bags/rosbag/bag-index.js');
  const { createBagSource } = await import('../bags/rosbag/source.js');
  const { bag, bagIndex } = await BagIndex.fromPath(path, reporter);
  const { kind, topics } = bag;
  try {
    const summary = await createBagSource(bag, bagIndex, options, reporter).then(
      (source) => summarizeSource(source, reporter),
      (error: unknown): UnmappableSourceSummary => {
        if (!isUserError(error)) throw error;
        return { kind, missingInputs: [`for mapping: ${error.message}`] };
      },
    );
    return { summary, bag: { topics, messageCount: topics.reduce((sum, { count }) => sum + count, 0) } };
  } finally {
    bag.close();
  }
}

/** Summarizes the frames, intrinsics and ground truth of the dataset or bag at `path`, and lists its missing inputs. */
export async function inspectSource(
  path: string,
  options: SourceOptions,
  reporter: Reporter,
): Promise<SourceInspection> {
  if (await isBagPath(path)) return inspectBag(path, options, reporter);
  const source = await openSource(path, options, reporter);
  return { summary: await summarizeSource(source, reporter).finally(() => source.close()) };
}
