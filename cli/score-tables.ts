import type { ScoreKind } from '../scoring/evaluation/request.js';
import type { ScoreResults } from '../scoring/evaluation/score-results.js';
import { formatPercent, formatTable } from './terminal.js';

type ScoresByKind<Kind extends ScoreKind> = ScoreResults[Kind]['scores'];

const formatSixDecimals = (value: number): string => (Number.isFinite(value) ? value.toFixed(6) : '-');

function formatTrajectoryTables({ ate, ateDegrees, rpe, rpeDegrees }: ScoresByKind<'trajectory'>): string[] {
  const errors = { 'ATE (m)': ate, 'ATE (degrees)': ateDegrees, 'RPE (m)': rpe, 'RPE (degrees)': rpeDegrees };
  const rows = Object.entries(errors)
    .filter(([, { pairs }]) => pairs > 0)
    .map(([name, { rmse, mean, median, std, min, max, pairs }]) => [
      name,
      ...[rmse, mean, median, std, min, max].map(formatSixDecimals),
      `${pairs}`,
    ]);
  return [formatTable(['', 'RMSE', 'Mean', 'Median', 'Std', 'Min', 'Max', 'Pairs'], rows)];
}

function formatSurfaceTables(scores: ScoresByKind<'surface'>): string[] {
  const { mean, std, rmse, max, worstSceneMean, precision, completeness, fscore, points } = scores;
  return [
    formatTable(
      ['', 'Mean', 'Std', 'RMSE', 'Max', 'Worst scene mean'],
      [['Distance (m)', ...[mean, std, rmse, max, worstSceneMean].map(formatSixDecimals)]],
    ),
    formatTable(
      ['Precision', 'Completeness', 'F-score', 'Points'],
      [[...[precision, completeness, fscore].map(formatPercent), `${points}`]],
    ),
  ];
}

const OVERLAP_HEADER = ['', 'Accuracy', 'FIoU', 'mIoU', 'Points'];
const formatOverlapRow = (
  name: string,
  { accuracy, fiou, miou, points }: Record<'accuracy' | 'fiou' | 'miou' | 'points', number>,
) => [name, ...[accuracy, fiou, miou].map(formatPercent), `${points}`];

function formatLabelTables(scores: ScoresByKind<'labels'>): string[] {
  const rows = scores.classes
    .filter(({ iou }) => !Number.isNaN(iou))
    .sort((a, b) => b.points - a.points)
    .map(({ name, accuracy, iou, points }) => [name, formatPercent(accuracy), formatPercent(iou), `${points}`]);
  return [
    formatTable(['Class', 'Accuracy', 'IoU', 'Points'], rows),
    formatTable(OVERLAP_HEADER, [formatOverlapRow(`Labels (${scores.labelSet})`, scores)]),
  ];
}

function formatInstanceTables(scores: ScoresByKind<'instances'>): string[] {
  const presentClasses = scores.classes.filter(({ targets }) => targets > 0);
  const mean = { ...scores, name: 'Mean', targets: presentClasses.reduce((total, { targets }) => total + targets, 0) };
  const rows = [...presentClasses, mean].map(({ name, ap, ap50, ap25, targets }) => [
    name,
    ...[ap, ap50, ap25].map(formatPercent),
    `${targets}`,
  ]);
  return [
    formatTable(['Class', 'AP', 'AP50', 'AP25', 'Objects'], rows),
    formatTable(OVERLAP_HEADER, [
      formatOverlapRow(`Matched with class (${scores.labelSet})`, scores.withClass),
      formatOverlapRow('Matched without class', scores.withoutClass),
    ]),
  ];
}

function formatTables(scores: ScoresByKind<ScoreKind>): string[] {
  if ('ate' in scores) return formatTrajectoryTables(scores);
  if ('fscore' in scores) return formatSurfaceTables(scores);
  return 'ap' in scores ? formatInstanceTables(scores) : formatLabelTables(scores);
}

export function formatScoreReport(scores: ScoresByKind<ScoreKind>, referenceCount: number): string {
  const scale = 'scale' in scores && scores.scale !== 1 ? `, scaled by ${formatSixDecimals(scores.scale)}` : '';
  return [
    ...formatTables(scores),
    `Protocol:  ${scores.protocol} (${scores.method})`,
    `Alignment: ${scores.alignment}${scale}`,
    `Coverage:  ${formatPercent(scores.coverage)} of ${referenceCount > 1 ? `${referenceCount} references` : 'the reference'}`,
  ].join('\n');
}
