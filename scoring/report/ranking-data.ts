// Computes the metrics that the report's ranking weights.
import { aggregateSceneResults, formatMethodTitle, type BenchmarkResults } from '../benchmark/results.js';
import type { SceneResult } from '../benchmark/job.js';
import type { ReportData } from './browser/data.js';
import { createNumericCell, PERCENT, createUnscaledUnit, type DisplayUnit } from './tables.js';

type Criterion = [
  name: string,
  unit: DisplayUnit,
  figure: (scores: ReturnType<typeof aggregateSceneResults>) => number | undefined,
];

/** Aggregates each metric over the scenes common to all methods that have it, so that the values are comparable. */
export function createRankingData(
  results: BenchmarkResults,
  sceneResults: readonly SceneResult[],
): Pick<ReportData, 'criteria' | 'contenders'> {
  const [kind, suffix] = results.rows.some(({ labels }) => labels)
    ? (['labels', ''] as const)
    : (['images', ' in 2D'] as const);
  const criteria: Criterion[] = [
    [`Accuracy${suffix}`, PERCENT, (scores) => scores[kind]?.accuracy],
    [`MIoU${suffix}`, PERCENT, (scores) => scores[kind]?.miou],
    ['Reconstruction', PERCENT, ({ surface }) => surface?.fscore],
    ['Frame rate', createUnscaledUnit(1, 'Hz'), ({ cost }) => cost?.framesPerS],
  ];
  const scoresByResult = new Map(
    sceneResults.map((sceneResult) => [sceneResult, aggregateSceneResults([sceneResult])]),
  );
  const columns = criteria.flatMap(([name, unit, getMetric]) => {
    const resultsByRow = results.rows.map((row) =>
      sceneResults.filter(
        (sceneResult) =>
          sceneResult.methodConfig.name === row.name && Number.isFinite(getMetric(scoresByResult.get(sceneResult)!)),
      ),
    );
    const sceneSets = resultsByRow
      .filter((rowResults) => rowResults.length > 0)
      .map((rowResults) => new Set(rowResults.map(({ scene }) => scene)));
    const isShared = ({ scene }: SceneResult) => sceneSets.every((scenes) => scenes.has(scene));
    const values = resultsByRow.map((rowResults) => getMetric(aggregateSceneResults(rowResults.filter(isShared))));
    if (values.every((value) => value === undefined)) return [];
    const best = Math.max(...values.map((value) => value ?? 0));
    const figures = values.map((value) => ({
      text: value === undefined ? '-' : `${createNumericCell(value, unit).text} ${unit.name}`,
      merit: (value ?? 0) / best || 0,
    }));
    return { name, figures };
  });
  return {
    criteria: columns.map(({ name }) => name),
    contenders: results.rows.map((row, index) => ({
      title: formatMethodTitle(row),
      figures: columns.map(({ figures }) => figures[index]),
    })),
  };
}
