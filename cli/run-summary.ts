import { UserError } from '../core/runtime/errors.js';
import { formatCount } from '../core/runtime/reporter.js';
import type { RunCompletion } from '../nodes/graphs/context.js';
import type { LabelScoresRecord, OfflineRecord, RunRecord, ScoresRecord } from '../pipeline/run-record.js';
import type { CommandOutput } from './command.js';
import { formatPercent, formatTable } from './terminal.js';

/**
 * Formats one row per ground-truth class, with accuracy and IoU columns for each of `methods`, which must have the same
 * label set.
 */
function formatClassTable(methods: readonly { name: string; labels: LabelScoresRecord }[]): string {
  const header = methods.flatMap(({ name }) => (name ? [`Accuracy, ${name}`, `IoU, ${name}`] : ['Accuracy', 'IoU']));
  const presentClasses = methods[0].labels.classes
    .filter(({ points }) => points > 0)
    .sort((a, b) => b.points - a.points);
  const cells = presentClasses.map(({ id, name, points }) => {
    const scores = methods.map(({ labels }) => labels.classes.find((candidate) => candidate.id === id));
    return [name, ...scores.flatMap((entry) => [entry?.accuracy, entry?.iou].map(formatPercent)), `${points}`];
  });
  return formatTable(['Class', ...header, 'Points'], cells);
}

/**
 * Formats the per-class table, then a table of `rows` and the overall scores. Returns an empty string if both are
 * empty.
 */
export function formatRunScores({ ate, labels }: ScoresRecord, rows: string[][] = [], offline?: OfflineRecord): string {
  const sections = [];
  rows = [...rows];
  if (ate)
    rows.push(['ATE (RMSE)', `${(100 * ate.rmse).toFixed(3)} cm over ${ate.pairs} poses, after rigid alignment`]);
  const methods = [
    ...(labels ? [{ name: offline?.labels ? 'online' : '', labels }] : []),
    ...(offline?.labels ? [{ name: offline.untrained ? 'untrained' : offline.method, labels: offline.labels }] : []),
  ];
  for (const { name, labels } of methods) {
    const [accuracy, miou, fiou] = [labels.accuracy, labels.miou, labels.fiou].map(formatPercent);
    rows.push([
      `Labels${name && `, ${name}`} (${labels.labelSet})`,
      `accuracy ${accuracy}, mIoU ${miou}, FIoU ${fiou}`,
    ]);
  }
  if (methods.length > 0) {
    const [{ labels: firstLabels }] = methods;
    const coverageText =
      firstLabels.images !== undefined
        ? `labeled pixels in ${String(firstLabels.images)} images are covered by the map; the rest are false negatives`
        : 'ground-truth surface is mapped and scored';
    rows.push(['Coverage', `${formatPercent(firstLabels.coverage)} of the ${coverageText}`]);
    const hasCommonLabelSet = methods.every(({ labels }) => labels.labelSet === firstLabels.labelSet);
    const tables = hasCommonLabelSet ? [methods] : methods.map((entry) => [entry]);
    sections.push(...tables.map(formatClassTable), `Protocol: ${firstLabels.protocol}.`);
  }
  if (rows.length > 0) sections.push(formatTable([], rows));
  return sections.join('\n');
}

function formatRunSummary(summary: RunRecord): string {
  const { tracked, lost, dropped, skipped, labelled: labeled, timing } = summary;
  const rows = [
    ['Frames', `${tracked} tracked, ${lost} lost, ${dropped} dropped, ${skipped} skipped; ${labeled} labeled`],
    [
      'Map',
      `${summary.surfels.toLocaleString('en')} surfels, ${formatCount(summary.keyframes, 'keyframe')}, ${formatCount(summary.loops, 'loop')} closed`,
    ],
    ['Mapping time', `${timing.mapMs.toFixed(1)} ms per frame`],
  ];
  if (summary.blind > 0)
    rows.push(['Dead reckoning', `${summary.blind} frames, which have the source's pose and were not fused`]);
  if (summary.apart > 0) rows.push(['Not in the map', `${summary.apart} frames, in unmerged submaps`]);
  if (timing.framesPerS) {
    rows.push([
      'Entire pipeline',
      `${timing.framesPerS.toFixed(1)} frames per second, peak memory ${timing.peakMemoryMb.toFixed(0)} MB`,
    ]);
  }
  const { offline } = summary;
  if (offline) {
    const result = offline.error === undefined ? `${offline.seconds?.toFixed(1)} s, in ${offline.out}` : 'not finished';
    rows.push([`Offline, ${offline.method}`, result]);
  }
  return `${formatRunScores(summary.scores, rows, offline)}\nSaved in ${summary.out}`;
}

/**
 * Converts a finished run to the output of `run` and `node mapper`. A failure of `--then` is thrown after the online
 * result is printed.
 */
export function toRunCommandOutput(completion: RunCompletion): CommandOutput {
  const { record, recordedBagPath, isLabelingCanceled } = completion;
  const recordedText = recordedBagPath === undefined ? '' : `\nRecorded ${recordedBagPath}`;
  if (!('out' in record)) {
    const sinceText = record.tracked > 0 ? ' since the map was replaced' : '';
    const text = `No frame was mapped${sinceText}, so nothing${sinceText && ' more'} was saved.${recordedText}`;
    return { json: record, text, afterOutput: completion.waitForShutdown };
  }
  const hint = `The online map is complete in ${record.out}, and semfuse label can label it later.`;
  return {
    json: record,
    text: `${formatRunSummary(record)}${isLabelingCanceled ? `\n${hint}` : ''}${recordedText}`,
    async afterOutput() {
      await completion.waitForShutdown?.();
      if (record.offline?.error !== undefined && !isLabelingCanceled)
        throw new UserError(`${record.offline.method} failed: ${record.offline.error}\n${hint}`);
    },
  };
}
