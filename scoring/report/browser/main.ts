// The entry point of the report's script. The build bundles it with three.js and the style sheet.
import type { ReportData } from './data.js';
import { findElement, createElement, createSwatch } from './dom.js';
import { COLORS, MAX_COLORED_DISTANCE_MM, type ColorMode } from './points.js';
import { showRanking } from './ranking.js';
import { SceneViewer, type ViewOptions } from './scene-viewer.js';
import './style.css';

const data = JSON.parse(findElement('#data').textContent) as ReportData;
const [sceneSelect, modeSelect] = ['#scene', '#mode'].map((selector) => findElement<HTMLSelectElement>(selector));
const [heightSlider, cullsBackFaces] = ['#height', '#open'].map((selector) => findElement<HTMLInputElement>(selector));
const grid = findElement('#panels');
let selectedClassId: number | undefined;
let visibleLabels = new Set<number>();

const getViewOptions = (): ViewOptions => ({
  mode: modeSelect.value as ColorMode,
  selectedClassId,
  heightFraction: heightSlider.valueAsNumber / 100,
  cullsBackFaces: cullsBackFaces.checked,
});

function createViewer(): SceneViewer | undefined {
  try {
    return new SceneViewer(findElement('canvas'), grid, data.classes, getViewOptions);
  } catch {
    findElement('#stage').before(
      createElement('p', { className: 'alert' }, 'The 3D views need WebGL, which this browser has off.'),
    );
  }
}
const viewer = createViewer();

const toCssColor = (color: readonly number[]) => `rgb(${color.join()})`;
const createLegendEntry = (background: string, text: string) =>
  createElement('span', {}, createSwatch(background), text);
const LEGEND_ENTRIES: Record<ColorMode, HTMLElement[]> = {
  labels: [],
  errors: [
    createLegendEntry(toCssColor(COLORS.correct), 'right'),
    createLegendEntry(toCssColor(COLORS.incorrect), 'wrong'),
    createLegendEntry(toCssColor(COLORS.unscored), 'no scored truth within 5 cm'),
  ],
  distance: [
    createLegendEntry(toCssColor(COLORS.near), '0'),
    createLegendEntry(toCssColor(COLORS.middle), `${MAX_COLORED_DISTANCE_MM / 20} cm`),
    createLegendEntry(toCssColor(COLORS.far), `${MAX_COLORED_DISTANCE_MM / 10} cm or more`),
  ],
};

function showLegend(): void {
  const classes = [...data.classes, { id: 0, name: 'none of these', color: COLORS.unscored }].filter(({ id }) =>
    visibleLabels.has(id),
  );
  const buttons = classes.map(({ id, name, color }) => {
    const onclick = () => {
      selectedClassId = selectedClassId === id ? undefined : id;
      updateSelection();
    };
    return createElement('button', { onclick, title: 'Dim all other classes' }, createSwatch(toCssColor(color)), name);
  });
  function updateSelection(): void {
    buttons.forEach((button, index) => (button.ariaPressed = String(classes[index].id === selectedClassId)));
    viewer?.requestRedraw();
  }
  findElement('#legend').replaceChildren(
    createElement('div', { className: 'keys' }, ...LEGEND_ENTRIES[getViewOptions().mode]),
    ...buttons,
  );
  updateSelection();
}

function showScene(): void {
  const { panels } = data.scenes[sceneSelect.selectedIndex];
  const hasClouds = !!viewer && panels.some(({ cloud }) => cloud);
  const rowCount = Math.ceil(panels.length / 4);
  grid.style.setProperty('--columns', String(Math.ceil(panels.length / rowCount)));
  grid.className = hasClouds ? (rowCount > 1 ? 'low' : 'tall') : '';
  grid.replaceChildren(
    ...panels.map(({ title, caption, cloud }) =>
      createElement(
        'figure',
        { className: cloud && viewer ? '' : 'empty' },
        createElement('b', {}, title),
        createElement('figcaption', {}, caption),
      ),
    ),
  );
  findElement('#controls').hidden = !hasClouds;
  for (const plots of document.querySelectorAll<HTMLElement>('.plots'))
    plots.hidden = plots.dataset.scene !== String(sceneSelect.selectedIndex);
  visibleLabels = viewer?.showPanels(panels) ?? new Set();
  if (selectedClassId !== undefined && !visibleLabels.has(selectedClassId)) selectedClassId = undefined;
  showLegend();
}

showRanking(findElement('#ranking'), data);
sceneSelect.append(
  ...data.scenes.map(
    ({ name, panels }) => new Option(panels.some(({ cloud }) => cloud) ? name : `${name} (no 3D view)`),
  ),
);
sceneSelect.selectedIndex = Math.max(
  0,
  data.scenes.findIndex(({ panels }) => panels.some(({ cloud }) => cloud)),
);
sceneSelect.onchange = showScene;
modeSelect.onchange = showLegend;
heightSlider.oninput = cullsBackFaces.oninput = () => viewer?.requestRedraw();
showScene();
