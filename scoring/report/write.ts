// Regenerates all of a benchmark's output files from its per-scene results.
import { existsSync } from 'node:fs';
import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { writeFileAtomically, writeFilesAtomically } from '../../core/io/atomic-file.js';
import { UserError } from '../../core/runtime/errors.js';
import { toSafeFileName, type BenchmarkPlan } from '../benchmark/plan.js';
import { aggregateBenchmarkResults, type BenchmarkResults } from '../benchmark/results.js';
import type { SceneResult } from '../benchmark/job.js';
import { serializeResults } from '../serialization/results.js';
import { ARTIFACT_FILES } from './cloud-view.js';
import {
  escapeMarkdown,
  formatCsvTable,
  formatLatexTable,
  formatLatexDocument,
  formatMarkdownTable,
  formatTerminalTable,
} from './formats.js';
import { formatReportPage } from './page.js';
import { createReportTables } from './tables.js';

const OUTPUTS = ['results.json', 'tables.md', 'tables.tex', 'report.html', 'tables', 'renders', 'submission'];

async function copyIfExists(sourcePath: string, targetPath: string): Promise<void> {
  if (!existsSync(sourcePath)) return;
  await mkdir(dirname(targetPath), { recursive: true });
  await copyFile(sourcePath, targetPath);
}

/** Copies one scene's files into the directory layouts of ScanNet's label and instance submissions. */
async function copySubmission(sourcePath: string, targetPath: string, scan: string): Promise<void> {
  if (!existsSync(sourcePath)) return;
  await copyIfExists(join(sourcePath, 'labels.txt'), join(targetPath, 'labels', `${scan}.txt`));
  const masks = JSON.parse(await readFile(join(sourcePath, 'masks.json'), 'utf8')) as [
    label: number,
    confidence: number,
  ][];
  const lines = [];
  for (const [maskIndex, [label, confidence]] of masks.entries()) {
    const name = `predicted_masks/${scan}_${String(maskIndex).padStart(3, '0')}.txt`;
    await copyIfExists(join(sourcePath, `${maskIndex}.txt`), join(targetPath, 'instances', name));
    lines.push(`${name} ${label} ${confidence}\n`);
  }
  await mkdir(join(targetPath, 'instances'), { recursive: true });
  await writeFile(join(targetPath, 'instances', `${scan}.txt`), lines.join(''));
}

async function copyArtifacts(
  results: BenchmarkResults,
  sceneResults: readonly SceneResult[],
  outputDirectory: string,
): Promise<void> {
  for (const { methodConfig, scene, scoreDirectory } of sceneResults.filter(({ accumulators }) => accumulators)) {
    const summary = results.rows.find(({ name }) => name === methodConfig.name)!;
    const [method, scan] = [
      toSafeFileName(methodConfig.name) + (summary.untrained ? '-untrained' : ''),
      toSafeFileName(scene.name),
    ];
    await copyIfExists(
      join(scoreDirectory, ARTIFACT_FILES.render),
      join(outputDirectory, 'renders', scan, `${method}.png`),
    );
    await copyIfExists(
      join(scoreDirectory, ARTIFACT_FILES.groundTruthRender),
      join(outputDirectory, 'renders', scan, '_truth.png'),
    );
    await copySubmission(
      join(scoreDirectory, ARTIFACT_FILES.submission),
      join(outputDirectory, 'submission', method),
      scan,
    );
  }
}

/** Returns the contents of results.json, and the tables for a terminal. */
export async function writeReport(plan: BenchmarkPlan, sceneResults: readonly SceneResult[], outputDirectory: string) {
  // This happens if the data's disk is not mounted, or if --merge finds another version's results.
  if (
    existsSync(join(outputDirectory, OUTPUTS[0])) &&
    sceneResults.length > 0 &&
    sceneResults.every(({ accumulators }) => !accumulators)
  )
    throw new UserError(
      `every result failed (${sceneResults[0].error}), so the previous tables in ${outputDirectory} were not replaced`,
    );
  const results = aggregateBenchmarkResults(plan, sceneResults);
  const resultsJson = serializeResults(results);
  const tables = createReportTables(results);
  const markdown = [
    `# ${escapeMarkdown(plan.name)}`,
    escapeMarkdown(plan.description),
    ...tables.map(formatMarkdownTable),
  ];
  const files = [
    ['results.json', `${JSON.stringify(resultsJson)}\n`],
    ['tables.md', `${markdown.filter(Boolean).join('\n\n')}\n`],
    ['tables.tex', formatLatexDocument(plan.name, tables)],
    ...tables.map((table) => [`tables/${table.id}.csv`, formatCsvTable(table)]),
    ...tables.map((table) => [`tables/${table.id}.tex`, formatLatexTable(table)]),
    ['report.html', await formatReportPage(results, tables, sceneResults)],
  ];
  await writeFilesAtomically(outputDirectory, OUTPUTS, async (stagingDirectory) => {
    await mkdir(join(stagingDirectory, 'tables'));
    for (const [name, text] of files) await writeFileAtomically(join(stagingDirectory, name), text);
    await copyArtifacts(results, sceneResults, stagingDirectory);
  });
  const summaryTables = tables.filter(({ isDetail }) => !isDetail);
  return { resultsJson, text: summaryTables.map(formatTerminalTable).join('\n\n') };
}
