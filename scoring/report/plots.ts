// Trajectory plots, as SVG.
import type { TrajectoryAccumulator } from '../metrics/trajectory-metrics.js';
import { escapeHtml } from './formats.js';

type Point = readonly [x: number, y: number];
interface Line {
  readonly color: string;
  readonly points: readonly Point[];
}
export interface PlottedTrajectory {
  readonly title: string;
  readonly color: string;
  readonly tally: TrajectoryAccumulator;
}

const [WIDTH, HEIGHT] = [560, 300];
const AREA = { left: 52, right: WIDTH - 12, top: 10, bottom: HEIGHT - 40 };
const LINE_POINTS = { min: 50, max: 400 };
const GROUND_TRUTH_COLOR = '#9aa3ad';

function computeRange(values: readonly number[]): [low: number, high: number] {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

/** Returns the multiples in [`low`, `high`] of the smallest step of 1, 2 or 5 x 10^n that is at least `spacing`. */
function computeTicks(low: number, high: number, spacing: number): number[] {
  const power = 10 ** Math.floor(Math.log10(spacing));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= spacing)!;
  const first = Math.ceil(low / step);
  return Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, index) => +((first + index) * step).toPrecision(9),
  );
}

function formatSvgPlot(
  lines: readonly Line[],
  [xName, yName]: readonly string[],
  hasEqualAxes: boolean,
  maxPointCount: number,
): string {
  const sizes = [AREA.right - AREA.left, AREA.bottom - AREA.top];
  const ranges = [0, 1].map((axis) => computeRange(lines.flatMap(({ points }) => points.map((point) => point[axis]))));
  if (!hasEqualAxes) ranges[1][0] = 0;
  let scales = ranges.map(([low, high], axis) => sizes[axis] / (1.06 * Math.max(high - low, 1e-3)));
  if (hasEqualAxes) scales = scales.map(() => Math.min(...scales));
  const lows = ranges.map(([low, high], axis) => (hasEqualAxes ? (low + high - sizes[axis] / scales[axis]) / 2 : low));
  const [xs, ys] = lows.map((low, axis) => computeTicks(low, low + sizes[axis] / scales[axis], 45 / scales[axis]));
  const x = (value: number) => (AREA.left + (value - lows[0]) * scales[0]).toFixed(1);
  const y = (value: number) => (AREA.bottom - (value - lows[1]) * scales[1]).toFixed(1);

  const paths = lines.map(({ color, points }) => {
    const sampled = points.filter(
      (_, index) => index % Math.ceil(points.length / maxPointCount) === 0 || index === points.length - 1,
    );
    return `<polyline stroke="${color}" points="${sampled.map(([a, b]) => `${x(a)},${y(b)}`).join(' ')}"/>`;
  });
  return `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${yName} against ${xName}">
${xs.map((tick) => `<path d="M${x(tick)} ${AREA.top}V${AREA.bottom}"/><text x="${x(tick)}" y="${AREA.bottom + 15}">${tick}</text>`).join('')}
${ys.map((tick) => `<path d="M${AREA.left} ${y(tick)}H${AREA.right}"/><text class="end" x="${AREA.left - 6}" y="${y(tick)}" dy="4">${tick}</text>`).join('')}
<text x="${(AREA.left + AREA.right) / 2}" y="${HEIGHT - 6}">${xName}</text>
<text transform="translate(12 ${(AREA.top + AREA.bottom) / 2}) rotate(-90)">${yName}</text>${paths.join('')}</svg>`;
}

/** Plots the trajectories on the two axes of largest ground-truth extent, and their position errors over time. */
export function plotTrajectories(trajectories: readonly PlottedTrajectory[], pointsPerLine: number): string {
  const maxPointCount = Math.min(Math.max(pointsPerLine, LINE_POINTS.min), LINE_POINTS.max);
  const { groundTruthM } = trajectories
    .map(({ tally: accumulator }) => accumulator)
    .reduce((a, b) => (b.coveredCount > a.coveredCount ? b : a));
  const extents = [0, 1, 2].map((axis) =>
    computeRange([...groundTruthM.filter((_, index) => index % 3 === axis)]).reduce((low, high) => high - low),
  );
  const [horizontalAxis, verticalAxis] = [0, 1, 2].filter((axis) => axis !== extents.lastIndexOf(Math.min(...extents)));
  const createLine = (color: string, positionsM: typeof groundTruthM): Line => ({
    color,
    points: Array.from({ length: positionsM.length / 3 }, (_, index) => [
      positionsM[3 * index + horizontalAxis],
      positionsM[3 * index + verticalAxis],
    ]),
  });
  const paths = [
    createLine(GROUND_TRUTH_COLOR, groundTruthM),
    ...trajectories.map(({ color, tally: accumulator }) => createLine(color, accumulator.estimateM)),
  ];

  const startS = Math.min(...trajectories.map(({ tally: accumulator }) => accumulator.stampsS[0]));
  const errors = trajectories.map(({ color, tally: { stampsS, absolute } }): Line => ({
    color,
    points: Array.from(stampsS, (stampS, index) => [stampS - startS, 100 * absolute.translationM[index]]),
  }));
  const legendEntries = [{ title: 'Ground truth', color: GROUND_TRUTH_COLOR }, ...trajectories].map(
    ({ title, color }) => `<span><i style="background:${color}"></i>${escapeHtml(title)}</span>`,
  );
  const axes = [horizontalAxis, verticalAxis].map((axis) => `${'xyz'[axis]} (m)`);
  return `<div class="keys">${legendEntries.join('')}</div>${formatSvgPlot(paths, axes, true, maxPointCount)}${formatSvgPlot(errors, ['time (s)', 'position error (cm)'], false, maxPointCount)}`;
}
