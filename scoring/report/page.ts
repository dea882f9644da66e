// Generates the report as one self-contained HTML file.
import { readFile } from 'node:fs/promises';
import { basename, isAbsolute, join } from 'node:path';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { formatCount } from '../../core/runtime/reporter.js';
import { toDelimitedCase } from '../../core/runtime/settings.js';
import {
  indexScoresByScene,
  formatMethodTitle,
  type BenchmarkResults,
  type MethodSummary,
} from '../benchmark/results.js';
import type { SceneResult } from '../benchmark/job.js';
import { deserializeViews, type StoredViews } from '../serialization/views.js';
import type { ScenePanel, ReportData } from './browser/data.js';
import { truncateCloudView, ARTIFACT_FILES, type CloudViews } from './cloud-view.js';
import { createRankingData } from './ranking-data.js';
import { escapeHtml, formatHtmlTable } from './formats.js';
import { plotTrajectories } from './plots.js';
import { formatSceneCaption, type ReportTable } from './tables.js';

/** At 16 characters per cloud point and 12 per plot point, these limits keep the total under 10 MB. */
const MAX_TOTAL_CLOUD_POINTS = 520_000;
const MAX_TOTAL_PLOT_POINTS = 120_000;
const MAX_CLOUDS = 24;
const TRAJECTORY_COLORS = ['#2563eb', '#e8590c', '#0c9467', '#b03cc4', '#c29b00', '#0aa2c0', '#d6336c', '#5c4b3a'];

const readCloudViews = ({ scoreDirectory }: SceneResult): Promise<CloudViews> =>
  readFile(join(scoreDirectory, ARTIFACT_FILES.views), 'utf8').then(
    (text) => deserializeViews(JSON.parse(text) as StoredViews),
    () => ({}),
  );

async function createScenePanels(results: BenchmarkResults, sceneResults: readonly SceneResult[]) {
  const scenes = [];
  const sceneScoresByRow = indexScoresByScene(results);
  const resultsByName = new Map(
    sceneResults.map((sceneResult) => [
      JSON.stringify([sceneResult.methodConfig.name, sceneResult.scene.name]),
      sceneResult,
    ]),
  );
  // Each trajectory has two polylines, and the ground truth adds at most one more.
  const pointsPerLine =
    MAX_TOTAL_PLOT_POINTS / (3 * sceneResults.filter(({ accumulators }) => accumulators?.trajectory).length);
  let cloudCount = 0;
  for (const name of results.scenes) {
    const entries = results.rows.flatMap((row, rowIndex) => {
      const sceneResult = resultsByName.get(JSON.stringify([row.name, name]));
      const title = formatMethodTitle({ ...row, failed: [] });
      return sceneResult ? { sceneResult, title, scores: sceneScoresByRow[rowIndex].get(name)!, at: rowIndex } : [];
    });
    const hasCapacity: boolean = cloudCount === 0 || cloudCount + entries.length + 1 <= MAX_CLOUDS;
    const views: CloudViews[] = hasCapacity
      ? await Promise.all(
          entries.map(({ sceneResult }) =>
            sceneResult.accumulators ? readCloudViews(sceneResult) : Promise.resolve({}),
          ),
        )
      : [];
    const groundTruth = views.find((view) => view.groundTruth)?.groundTruth;
    const panels: ScenePanel[] = entries.map(({ title, scores }, rowIndex) => ({
      title,
      caption: scores.error === undefined ? formatSceneCaption(scores) : `Failed: ${scores.error}`,
      cloud: views.at(rowIndex)?.estimate,
    }));
    if (groundTruth) panels.unshift({ title: 'Ground truth', caption: '', isTruth: true, cloud: groundTruth });
    cloudCount += panels.filter(({ cloud }) => cloud).length;
    const trajectories = entries.flatMap(({ sceneResult, title, at: rowIndex }) => {
      const accumulator = sceneResult.accumulators?.trajectory;
      return accumulator
        ? { title, color: TRAJECTORY_COLORS[rowIndex % TRAJECTORY_COLORS.length], tally: accumulator }
        : [];
    });
    if (entries.length > 0)
      scenes.push({
        name,
        panels,
        plots: trajectories.length > 0 ? plotTrajectories(trajectories, pointsPerLine) : '',
      });
  }
  const truncatePanel = (panel: ScenePanel) => ({
    ...panel,
    cloud: panel.cloud && truncateCloudView(MAX_TOTAL_CLOUD_POINTS / cloudCount, panel.cloud),
  });
  return scenes.map((scene) => ({ ...scene, panels: scene.panels.map(truncatePanel) }));
}

/** Reduces absolute paths to base names, since the report is shared with other machines. */
function formatMethodSettings({ method, input, settings }: MethodSummary): string {
  const formattedSettings = Object.entries(settings).map(([key, value]) => {
    const text = String(value);
    return `${toDelimitedCase(key, '_')}: ${isAbsolute(text) ? basename(text) : text}`;
  });
  return [`method: ${method}`, ...(input ? [`input: ${input}`] : []), ...formattedSettings].join(', ');
}

function formatAlerts({ rows }: BenchmarkResults): string {
  const failureCount = rows.reduce((total, { failed }) => total + failed.length, 0);
  const alerts = [
    failureCount > 0 &&
      `${formatCount(failureCount, 'result')} failed. Each table says which, and leaves those out of its figures.`,
    rows.some(({ untrained }) => untrained) && 'Rows marked untrained have weights whose labels mean nothing.',
  ];
  return alerts.map((alert) => (alert ? `<p class="alert">${alert}</p>` : '')).join('');
}

export async function formatReportPage(
  results: BenchmarkResults,
  tables: readonly ReportTable[],
  sceneResults: readonly SceneResult[],
): Promise<string> {
  const scenes = await createScenePanels(results, sceneResults);
  const data: ReportData = {
    classes: LABEL_SETS[results.classes].classes,
    scenes: scenes.map(({ name, panels }) => ({ name, panels })),
    ...createRankingData(results, sceneResults),
  };
  const [script, style] = await Promise.all(
    ['js', 'css'].map((extension) => readFile(new URL(`browser/main.${extension}`, import.meta.url), 'utf8')),
  );
  const { name, description, rows, classes, protocol } = results;
  const summaryItems = [
    formatCount(rows.length, 'method'),
    formatCount(scenes.length, 'scene'),
    `${classes} classes`,
    `${protocol} protocol`,
  ];
  const methods = rows.map(
    (row) =>
      `<tr><td class="name">${escapeHtml(formatMethodTitle(row))}</td><td class="name">${escapeHtml(formatMethodSettings(row))}</td></tr>`,
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>${escapeHtml(name)}</title>
<style>${style}</style>
<header>
  <nav><a href="#rank">Ranking</a><a href="#scenes">Scenes</a><a href="#tables">Tables</a></nav>
  <h1>${escapeHtml(name)}</h1>
  <p>${escapeHtml(description)}</p>
  <p class="note">A semfuse benchmark · ${summaryItems.join(' · ')}</p>
  ${formatAlerts(results)}
</header>
<section id="rank" class="card"${data.criteria.length > 0 ? '' : ' hidden'}>
  <h2>Ranking</h2>
  <div class="scroll"><table id="ranking"></table></div>
  <p class="note">Weigh what matters to you. Each figure counts as its share of the best one, and a missing figure as nothing.
  Figures are over the scenes that the methods share. Reconstruction is the F-score at 5 cm.</p>
</section>
<section id="scenes" class="card">
  <div class="bar">
    <h2><label for="scene">Scene</label></h2><select id="scene"></select>
    <div id="controls" class="bar">
      <select id="mode" aria-label="Colours">
        <option value="labels">Labels</option><option value="errors">Label errors</option><option value="distance">Distance to the truth</option>
      </select>
      <label>Height <input id="height" type="range" min="0" max="100" value="100"></label>
      <label><input id="open" type="checkbox" checked> See through near walls</label>
      <span class="note">Drag to turn, right-drag to move, scroll to zoom</span>
    </div>
  </div>
  <div id="stage"><canvas></canvas><div id="panels"></div></div>
  <div id="legend" class="keys"></div>
  ${scenes.map(({ plots }, rowIndex) => (plots ? `<div class="plots" data-scene="${rowIndex}" hidden>${plots}</div>` : '')).join('\n')}
</section>
<section id="tables">
${tables.map(formatHtmlTable).join('\n')}
<details class="card"><summary>Settings that differ from the defaults</summary><table>${methods.join('')}</table></details>
</section>
<script id="data" type="application/json">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</html>
`;
}
