// Builds the benchmark's tables, independently of the output format.
import { LABEL_SETS } from '../../core/labels/labels.js';
import {
  indexScoresByScene,
  formatMethodTitle,
  type BenchmarkResults,
  type MethodSummary,
} from '../benchmark/results.js';

export interface NumericCell {
  /** In the column's unit; NaN if the value is missing. */
  readonly value: number;
  readonly text: string;
  readonly isBest: boolean;
}

export interface ReportTable {
  /** The base name of the table's files. */
  readonly id: string;
  readonly title: string;
  readonly headers: readonly string[];
  readonly rows: readonly { readonly names: readonly string[]; readonly cells: readonly NumericCell[] }[];
  readonly notes: readonly string[];
  /** The content of `notes` for each row, for formats without notes, such as CSV. */
  readonly rowMetadata?: readonly Record<string, string>[];
  /** The table is omitted in the terminal and collapsed in the HTML report. */
  readonly isDetail?: boolean;
}

export interface DisplayUnit {
  readonly name: string;
  readonly factor: number;
  readonly digits: number;
}
export const PERCENT: DisplayUnit = { name: '%', factor: 100, digits: 1 };
const CM: DisplayUnit = { name: 'cm', factor: 100, digits: 2 };
export const createUnscaledUnit = (digits: number, name = ''): DisplayUnit => ({ name, factor: 1, digits });

type MetricKind = 'labels' | 'instances' | 'images' | 'surface' | 'trajectory' | 'cost';
type Column<Scores> = [
  name: string,
  unit: DisplayUnit,
  figure: (scores: Scores) => number | undefined,
  best?: 'max' | 'min',
];

const MAX_LISTED_FAILURES = 5;

export function createNumericCell(raw: number | undefined, { factor, digits }: DisplayUnit): NumericCell {
  const value = factor * (raw ?? NaN);
  return { value, text: Number.isFinite(value) ? value.toFixed(digits) : '-', isBest: false };
}

const formatHeader = <Scores>([name, unit]: Column<Scores>) => (unit.name ? `${name} (${unit.name})` : name);
const listDistinct = (texts: readonly string[]) => [...new Set(texts)];

/** Marks the cells with the best value, unless all are equal. Untrained methods are excluded. */
function markBestCells(cells: NumericCell[], rows: readonly MethodSummary[], best?: 'max' | 'min'): NumericCell[] {
  const isEligible = ({ value }: NumericCell, index: number) => Number.isFinite(value) && !rows[index].untrained;
  const eligibleCells = cells.filter(isEligible);
  if (!best || listDistinct(eligibleCells.map(({ text }) => text)).length < 2) return cells;
  const bestValue = Math[best](...eligibleCells.map(({ value }) => value));
  const { text } = eligibleCells.find(({ value }) => value === bestValue)!;
  return cells.map((cell, index) => ({ ...cell, isBest: isEligible(cell, index) && cell.text === text }));
}

function listWarnings(rows: readonly MethodSummary[]): string[] {
  const failures = rows.flatMap(({ name, failed }) => {
    const listed = failed
      .slice(0, MAX_LISTED_FAILURES)
      .map(({ scene, error }) => `${name} failed on ${scene}: ${error}`);
    const omittedCount = failed.length - listed.length;
    return omittedCount > 0 ? [...listed, `${name} failed on ${omittedCount} more, which results.json lists.`] : listed;
  });
  const untrained = rows.some((row) => row.untrained) ? ['Untrained rows have weights whose labels mean nothing.'] : [];
  return [...untrained, ...failures];
}

/** Returns the rows that have a score of `kind` or a failed scene, with their notes and metadata. */
function selectTableRows(results: BenchmarkResults, kind: MetricKind) {
  const rows = results.rows.filter((row) => row[kind] ?? row.failed.length > 0);
  const scored = rows.filter((row) => row[kind]);
  const getMetadata = (row: MethodSummary): Record<string, string> => {
    const scores = row[kind];
    if (!scores) return {};
    if ('machines' in scores) return { Machine: scores.machines.join(', or ') };
    return { Protocol: `${scores.protocol} (${scores.method})`, Alignment: scores.alignment };
  };
  const notes = listDistinct(scored.flatMap((row) => Object.keys(getMetadata(row)))).flatMap((key) => {
    const texts = listDistinct(scored.map((row) => getMetadata(row)[key]));
    const listMethodNames = (text: string) =>
      scored.filter((row) => getMetadata(row)[key] === text).map(({ name }) => name);
    return texts.map((text) => `${key}${texts.length > 1 ? ` of ${listMethodNames(text).join('; ')}` : ''}: ${text}.`);
  });
  const isComparable = listDistinct(scored.map((row) => JSON.stringify(row[kind]!.scenes))).length === 1;
  if (!isComparable) notes.push('The rows pool different scenes, so compare them scene by scene.');
  const rowMetadata = rows.map((row) => ({
    ...getMetadata(row),
    Failed: row.failed.map(({ scene }) => scene).join('; '),
  }));
  return { rows, isEmpty: scored.length === 0, isComparable, notes: [...notes, ...listWarnings(rows)], rowMetadata };
}

function createMethodTable<Of extends MetricKind>(
  results: BenchmarkResults,
  [kind, id, title]: [Of, string, string],
  columns: Column<NonNullable<MethodSummary[Of]>>[],
): ReportTable[] {
  const { rows, isEmpty, isComparable, notes, rowMetadata } = selectTableRows(results, kind);
  // If all methods failed, the headline table is still written, to list the failures.
  if (isEmpty && (id !== 'headline' || rows.length === 0)) return [];
  const cells = columns.map(([, unit, getMetric, best]) =>
    markBestCells(
      rows.map((row) => createNumericCell(row[kind] && getMetric(row[kind]), unit)),
      rows,
      isComparable ? best : undefined,
    ),
  );
  const tableRows = rows.map((row, index) => ({
    names: [formatMethodTitle(row)],
    cells: [
      ...cells.map((column) => column[index]),
      createNumericCell(row[kind]?.scenes.length ?? 0, createUnscaledUnit(0)),
    ],
  }));
  return [
    { id, title, headers: ['Method', ...columns.map(formatHeader), 'Scenes'], rows: tableRows, notes, rowMetadata },
  ];
}

function createClassTable(
  results: BenchmarkResults,
  [kind, id, title]: ['labels' | 'images' | 'instances', string, string],
  key: 'iou' | 'accuracy' | 'ap50',
): ReportTable[] {
  const { rows, isEmpty, isComparable, notes } = selectTableRows(results, kind);
  if (isEmpty) return [];
  const tableRows = LABEL_SETS[results.classes].classes.flatMap(({ id, name }) => {
    const cells = rows.map((row) => {
      const classes: readonly Partial<Record<typeof key | 'id', number>>[] = row[kind]?.classes ?? [];
      return createNumericCell(classes.find((scores) => scores.id === id)?.[key], PERCENT);
    });
    if (cells.every(({ value }) => Number.isNaN(value))) return [];
    return { names: [name], cells: markBestCells(cells, rows, isComparable ? 'max' : undefined) };
  });
  return [{ id, title, headers: ['Class', ...rows.map(formatMethodTitle)], rows: tableRows, notes, isDetail: true }];
}

type SceneScores = MethodSummary['scenes'][number];
const SCENE_COLUMNS: Column<SceneScores>[] = [
  ['Accuracy', PERCENT, ({ accuracy }) => accuracy],
  ['MIoU', PERCENT, ({ miou }) => miou],
  ['2D accuracy', PERCENT, ({ imageAccuracy }) => imageAccuracy],
  ['2D MIoU', PERCENT, ({ imageMiou }) => imageMiou],
  ['F-score', PERCENT, ({ fscore }) => fscore],
  ['ATE', CM, ({ ateRmseM }) => ateRmseM],
  ['Seconds', createUnscaledUnit(1), ({ seconds }) => seconds],
];

/** Formats the main scores of one method on one scene as a single line. */
export function formatSceneCaption(scores: SceneScores): string {
  const listed = SCENE_COLUMNS.filter(([, unit, getMetric]) => unit.name && Number.isFinite(getMetric(scores)));
  const spatialColumns = listed.filter(([name]) => !name.startsWith('2D'));
  return (scores.miou === undefined ? listed : spatialColumns)
    .map(([name, unit, getMetric]) => `${name} ${createNumericCell(getMetric(scores), unit).text} ${unit.name}`)
    .join(' · ');
}

function createSceneTable(results: BenchmarkResults): ReportTable {
  const [{ scenes, rows }, sceneScoresByRow] = [results, indexScoresByScene(results)];
  const columns = SCENE_COLUMNS.filter(([, , getMetric]) =>
    rows.some((row) => row.scenes.some((scores) => getMetric(scores) !== undefined)),
  );
  const tableRows = scenes.flatMap((scene) =>
    rows.flatMap((row, index) => {
      const scores = sceneScoresByRow[index].get(scene);
      if (!scores) return [];
      const name = formatMethodTitle({ ...row, failed: [] }) + (scores.error === undefined ? '' : ' (failed)');
      return {
        names: [scene, name],
        cells: columns.map(([, unit, getMetric]) => createNumericCell(getMetric(scores), unit)),
      };
    }),
  );
  const headers = ['Scene', 'Method', ...columns.map(formatHeader)];
  return {
    id: 'scenes',
    title: 'Scene by scene',
    headers,
    rows: tableRows,
    notes: listWarnings(rows),
    isDetail: tableRows.length > 24,
  };
}

type Overlap = Record<'accuracy' | 'fiou' | 'miou', number>;
const createOverlapColumns = <Scores>(suffix: string, getOverlap: (scores: Scores) => Overlap): Column<Scores>[] => [
  [`Accuracy${suffix}`, PERCENT, (scores) => getOverlap(scores).accuracy, 'max'],
  [`FIoU${suffix}`, PERCENT, (scores) => getOverlap(scores).fiou, 'max'],
  [`MIoU${suffix}`, PERCENT, (scores) => getOverlap(scores).miou, 'max'],
];
const COVERAGE: Column<{ coverage: number }> = ['Coverage', PERCENT, ({ coverage }) => coverage];
const LABEL_COLUMNS: Column<Overlap & { coverage: number }>[] = [
  ...createOverlapColumns<Overlap>('', (scores) => scores),
  COVERAGE,
];

export function createReportTables(results: BenchmarkResults): ReportTable[] {
  const { classes } = results;
  type Instances = NonNullable<MethodSummary['instances']>;
  return [
    ...createMethodTable(results, ['labels', 'headline', `Labels in 3D (${classes})`], LABEL_COLUMNS),
    ...createClassTable(results, ['labels', 'class-iou', 'IoU by class (%)'], 'iou'),
    ...createClassTable(results, ['labels', 'class-accuracy', 'Accuracy by class (%)'], 'accuracy'),
    ...createMethodTable(
      results,
      ['instances', 'instances', 'Instances, matched with their class'],
      [
        ['AP', PERCENT, ({ ap }) => ap, 'max'],
        ['AP50', PERCENT, ({ ap50 }) => ap50, 'max'],
        ['AP25', PERCENT, ({ ap25 }) => ap25, 'max'],
        ...createOverlapColumns<Instances>('', ({ withClass }) => withClass),
        COVERAGE,
      ],
    ),
    ...createMethodTable(
      results,
      ['instances', 'instances-any-class', 'Instances, matched whatever their class'],
      [...createOverlapColumns<Instances>('', ({ withoutClass }) => withoutClass), COVERAGE],
    ).map((table) => ({ ...table, isDetail: true })),
    ...createClassTable(results, ['instances', 'class-ap50', 'AP50 by class (%)'], 'ap50'),
    ...createMethodTable(
      results,
      ['surface', 'reconstruction', 'Reconstruction'],
      [
        ['Mean', CM, ({ mean }) => mean, 'min'],
        ['Std', CM, ({ std }) => std, 'min'],
        ['Worst scene', CM, ({ worstSceneMean }) => worstSceneMean, 'min'],
        ['RMSE', CM, ({ rmse }) => rmse, 'min'],
        ['Completeness', PERCENT, ({ completeness }) => completeness, 'max'],
        ['F-score', PERCENT, ({ fscore }) => fscore, 'max'],
      ],
    ),
    ...createMethodTable(results, ['images', '2d', `Labels in 2D (${classes})`], LABEL_COLUMNS),
    ...createClassTable(results, ['images', '2d-class-iou', 'IoU by class in 2D (%)'], 'iou'),
    ...createMethodTable(
      results,
      ['trajectory', 'odometry', 'Odometry'],
      [
        ['ATE RMSE', CM, ({ ate }) => ate.rmse, 'min'],
        ['Mean', CM, ({ ate }) => ate.mean, 'min'],
        ['Max', CM, ({ ate }) => ate.max, 'min'],
        ['RPE', CM, ({ rpe }) => rpe.rmse, 'min'],
        ['RPE', createUnscaledUnit(3, 'deg'), ({ rpeDegrees }) => rpeDegrees.rmse, 'min'],
        COVERAGE,
      ],
    ),
    ...createMethodTable(
      results,
      ['cost', 'cost', 'Cost'],
      [
        ['Frames a second', createUnscaledUnit(1), ({ framesPerS }) => framesPerS, 'max'],
        ['Seconds a scene', createUnscaledUnit(1), ({ secondsPerScene }) => secondsPerScene, 'min'],
        ['Peak memory', createUnscaledUnit(0, 'MiB'), ({ peakMemoryMb }) => peakMemoryMb, 'min'],
      ],
    ),
    createSceneTable(results),
  ];
}
