import assert from 'node:assert/strict';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { BENCHMARK_COMMAND } from '../../cli/benchmark.js';
import { decodeColorImage } from '../../core/io/images.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { requireChromium } from '../../testing/support.js';
import { SPECIAL_CHARACTER_NAME, writeBenchmark } from './results.fixture.js';

const FLAGS = ['--use-angle=swiftshader', '--enable-unsafe-swiftshader', '--disable-background-networking'];
/** Pixels are classified by hue, since points are shaded. */
const HUES = {
  floor: (r, g, b) => g > 1.3 * r && g > 1.3 * b && g > 100,
  chair: (r, g, b) => r > 100 && Math.abs(r - g) < 8 && b < 0.3 * r,
  wrong: (r, g, b) => r > 120 && g < 0.45 * r && b < 0.3 * r,
};

describe('the report, in Chromium', () => {
  let browser, page;
  const errors = [];

  before(async function () {
    const executablePath = requireChromium(this);
    const { config, outputDirectory } = writeBenchmark();
    await BENCHMARK_COMMAND.execute(
      [config],
      BENCHMARK_COMMAND.settings.parse({ out: outputDirectory }),
      SILENT_REPORTER,
    );
    browser = await chromium.launch({ executablePath, args: FLAGS });
    page = await browser.newPage({ viewport: { width: 1000, height: 700 }, offline: true });
    page.setDefaultTimeout(100_000);
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    page.on('request', (request) => request.url().endsWith('report.html') || errors.push(request.url()));
    await page.goto(pathToFileURL(join(outputDirectory, 'report.html')).href);
  });
  after(() => browser?.close());
  afterEach(() => assert.deepEqual(errors, []));

  /** Returns, for each hue and each of the three panels, the pixel count and the centroid within the panel. */
  async function measureHues() {
    await page.evaluate('new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))');
    const { width, data } = await decodeColorImage(await page.locator('#stage').screenshot());
    const pitch = (width + 4) / 3;
    const measureHue = (isHue) => {
      const panels = [0, 1, 2].map(() => ({ count: 0, x: 0, y: 0 }));
      for (let pixel = 0; 3 * pixel < data.length; pixel++) {
        if (!isHue(data[3 * pixel], data[3 * pixel + 1], data[3 * pixel + 2])) continue;
        const panel = panels[Math.floor((pixel % width) / pitch)];
        panel.count++;
        panel.x += (pixel % width) % pitch;
        panel.y += Math.floor(pixel / width);
      }
      return panels.map(({ count, x, y }) => ({ count, x: x / count, y: y / count }));
    };
    return Object.fromEntries(Object.entries(HUES).map(([name, isHue]) => [name, measureHue(isHue)]));
  }
  const listVisibility = (panels) => panels.map(({ count }) => count > 500);

  it('shows names as text', async () => {
    assert.equal(await page.title(), SPECIAL_CHARACTER_NAME);
    for (const selector of ['h1', '#table-headline td', '#ranking td:nth-child(2)', 'figure:nth-child(2) b'])
      assert.equal(await page.locator(selector).first().textContent(), SPECIAL_CHARACTER_NAME);
    assert.equal(await page.locator('img').count(), 0);
  });

  it('dims all but the clicked class, and shows errors', async () => {
    const chair = page.getByRole('button', { name: 'chair' });
    await chair.click();
    const dimmed = await measureHues();
    assert.deepEqual(
      [listVisibility(dimmed.chair), listVisibility(dimmed.floor)],
      [
        [true, true, true],
        [false, false, false],
      ],
    );
    await chair.click();
    await page.selectOption('#mode', 'errors');
    const errors = await measureHues();
    assert.deepEqual(
      [listVisibility(errors.wrong), listVisibility(errors.floor)],
      [
        [false, false, true],
        [true, false, false],
      ],
    );
    await page.selectOption('#mode', 'labels');
  });

  it('rotates every panel when one is dragged', async () => {
    const before = (await measureHues()).floor;
    await page.locator('figure').first().hover();
    await page.mouse.down();
    await page
      .locator('figure')
      .nth(1)
      .hover({ position: { x: 10, y: 190 } });
    await page.mouse.up();
    const after = (await measureHues()).floor;
    const computeDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    for (const panel of [0, 1, 2]) {
      assert.ok(computeDistance(before[panel], after[panel]) > 40);
      assert.ok(computeDistance(after[0], after[panel]) < 10);
    }
  });

  it('updates the ranking when a slider changes', async () => {
    const readRanking = () => page.locator('#ranking td:nth-child(2)').allTextContents();
    assert.deepEqual(await readRanking(), [SPECIAL_CHARACTER_NAME, '[mapper]']);
    for (const name of ['Accuracy', 'MIoU']) await page.getByLabel(`Weight of ${name}`).fill('0');
    assert.deepEqual(await readRanking(), ['[mapper]', SPECIAL_CHARACTER_NAME]);
  });

  it("shows the selected scene's plots", async () => {
    await page.selectOption('#scene', 'b_2');
    assert.equal(await page.locator('.plots:visible').getAttribute('data-scene'), '1');
    assert.equal(await page.locator('.plots:visible polyline').count(), 3);
  });
});
