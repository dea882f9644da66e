// A benchmark's 2D scores. Every method is evaluated on the same frames.
import { selectFrames } from '../../bags/selection.js';
import { getLabeledFrameIndices, type Source } from '../../bags/source.js';
import {
  evaluateFrames,
  sampleEvenly,
  type FrameEvaluationOptions,
  type ImageEstimate,
  type MapEstimate,
} from '../evaluation/frames.js';
import { mergeLabelAccumulators, type LabelAccumulator } from '../metrics/label-metrics.js';

type FrameSelection = Parameters<typeof selectFrames>[1];

/** Consecutive frames are nearly redundant, so a larger sample adds time without changing the score. */
const MAX_VIDEO_FRAMES = 50;

/**
 * Returns all selected labeled single frames, or an even sample of a video's labeled frames in the selected time range.
 */
function selectScoredFrames(source: Source, selection: FrameSelection): number[] {
  const selectedIndices = selectFrames(source, selection);
  const labeledIndices = getLabeledFrameIndices(source);
  if (source.stills) return [...new Set(selectedIndices).intersection(new Set(labeledIndices))].sort((a, b) => a - b);
  const isInRange = (index: number) => index >= selectedIndices[0] && index <= selectedIndices.at(-1)!;
  return sampleEvenly(labeledIndices.filter(isInRange), MAX_VIDEO_FRAMES);
}

/** Returns undefined if the selection has no labeled frame. */
export async function scoreSceneFrames(
  source: Source,
  selection: FrameSelection,
  estimate: MapEstimate | ImageEstimate,
  options: FrameEvaluationOptions,
): Promise<LabelAccumulator | undefined> {
  const accumulators = await evaluateFrames(source, selectScoredFrames(source, selection), estimate, options);
  return accumulators.length > 0 ? mergeLabelAccumulators(accumulators) : undefined;
}
