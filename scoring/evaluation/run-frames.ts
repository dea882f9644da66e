// The 2D scores that `semfuse run` reports, for sources with label images and no labeled surface.
import { getLabeledFrameIndices, type Source } from '../../bags/source.js';
import type { MapCloud } from '../../core/geometry/cloud.js';
import { convertLabelsForScoring, getScoringLabelSetName } from '../../core/labels/label-mapping.js';
import type { LabelSet } from '../../core/labels/labels.js';
import type { StampedPose } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { aggregateLabelScores, type LabelAccumulator } from '../metrics/label-metrics.js';
import { Reprojector } from '../metrics/reprojection.js';
import type { RunLabelScores } from '../metrics/run-scores.js';
import { createPoseLookup, evaluateFrames, sampleEvenly } from './frames.js';

/** Consecutive frames are nearly redundant, so a larger sample adds time without changing the score. */
const MAX_SCORED_FRAMES = 200;

/** Accepts any `labelSet`. If it has no NYU40 equivalent, the reprojector is valid for display but not for scoring. */
export function createMapReprojector(cloud: MapCloud, labelSet: LabelSet): Reprojector {
  if (!getScoringLabelSetName(labelSet)) return new Reprojector(cloud, 'nyu40');
  const converted = convertLabelsForScoring(cloud.labels, labelSet);
  return new Reprojector({ ...cloud, labels: converted.labels }, converted.labelSet);
}

export function aggregateFrameScores(
  accumulators: readonly LabelAccumulator[],
  imageCount: number,
  note: string,
): RunLabelScores | undefined {
  if (accumulators.length === 0) return undefined;
  const { labelSet, method, points, accuracy, miou, fiou, classes, coverage } = aggregateLabelScores(accumulators);
  const scores = { points, accuracy, miou, fiou, classes, coverage };
  return { labelSet, protocol: `${method}; ${note}`, images: imageCount, ...scores };
}

export interface FinishedMap {
  /** Undefined if the map has no labels. */
  readonly labelSet: LabelSet | undefined;
  /** Camera poses in the map's frame, in time order. */
  readonly trajectory: readonly StampedPose[];
  /** Called only if the source has label images to score against. */
  readonly readCloud: () => MapCloud | Promise<MapCloud>;
}

/** Evaluates a video's finished map in the labeled frames that the mapper has a pose for. */
export async function scoreVideoFrames(
  source: Source,
  { labelSet, trajectory, readCloud }: FinishedMap,
  signal: AbortSignal,
  reporter: Reporter,
): Promise<RunLabelScores | undefined> {
  const labeledIndices = getLabeledFrameIndices(source);
  if (!labelSet || !getScoringLabelSetName(labelSet) || labeledIndices.length === 0 || source.readSurface)
    return undefined;

  const findPose = createPoseLookup(trajectory);
  const mappedIndices = labeledIndices.filter((index) => findPose(source.stampsS[index]));
  if (mappedIndices.length === 0)
    reporter.warn(`none of the ${labeledIndices.length} labeled frames was mapped, so none is scored`);
  const cloud = await readCloud();
  const map = { ...cloud, ...convertLabelsForScoring(cloud.labels, labelSet) };
  const accumulators = await evaluateFrames(
    source,
    sampleEvenly(mappedIndices, MAX_SCORED_FRAMES),
    { map, poses: trajectory },
    { classes: map.labelSet, signal, reporter },
  );
  const note = `${mappedIndices.length} of the ${labeledIndices.length} labelled frames were mapped`;
  return aggregateFrameScores(accumulators, accumulators.length, note);
}
