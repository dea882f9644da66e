import type { ReportData } from './data.js';
import { createElement } from './dom.js';

const INITIAL_WEIGHT = '5';

/** Fills `table` with a weight slider for each criterion, and sorts its rows by weighted score. */
export function showRanking(table: HTMLTableElement, { criteria, contenders }: ReportData): void {
  const sliders = criteria.map((name) =>
    createElement('input', {
      type: 'range',
      min: '0',
      max: '10',
      value: INITIAL_WEIGHT,
      ariaLabel: `Weight of ${name}`,
      oninput: updateRanking,
    }),
  );
  const weightLabels = criteria.map(() => createElement('small', {}));
  const headerCells = criteria.map((name, index) =>
    createElement('th', {}, name, ' ', weightLabels[index], sliders[index]),
  );
  const name = { className: 'name' };
  table
    .createTHead()
    .append(
      createElement(
        'tr',
        {},
        createElement('th', name, '#'),
        createElement('th', name, 'Method'),
        ...headerCells,
        createElement('th', name, 'Score'),
      ),
    );
  const body = table.createTBody();

  function updateRanking(): void {
    const total = sliders.reduce((sum, slider) => sum + slider.valueAsNumber, 0);
    const weights = sliders.map((slider) => slider.valueAsNumber / total || 0);
    weightLabels.forEach((weightLabel, index) => (weightLabel.textContent = `× ${weights[index].toFixed(2)}`));
    const scored = contenders
      .map((method) => ({
        ...method,
        score: method.figures.reduce((sum, { merit }, index) => sum + merit * weights[index], 0),
      }))
      .sort((a, b) => b.score - a.score);
    const rows = scored.map(({ title, figures, score }) =>
      createElement(
        'tr',
        {},
        createElement('td', name, `${1 + scored.findIndex((other) => other.score === score)}`),
        createElement('td', name, title),
        ...figures.map(({ text }) => createElement('td', {}, text)),
        createElement('td', name, createElement('progress', { value: score }), (100 * score).toFixed(1)),
      ),
    );
    body.replaceChildren(...rows);
  }
  updateRanking();
}
