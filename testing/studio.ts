// Runs Foxglove Studio 1.48 in headless Chromium with a layout from launch/.
import { once } from 'node:events';
import { createReadStream, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { decodeColorImage } from '../core/io/images.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const ASSET_DIRECTORY = join(ROOT, 'node_modules/@foxglove/studio-base/assets');
const REACT_SCRIPT_PATHS = {
  '/react.js': join(ROOT, 'node_modules/react/umd/react.production.min.js'),
  '/react-dom.js': join(ROOT, 'node_modules/react-dom/umd/react-dom.production.min.js'),
};
const CONTENT_TYPES = { '.js': 'text/javascript; charset=utf-8', '.wasm': 'application/wasm', '.svg': 'image/svg+xml' };
const CHROMIUM_FLAGS = [
  '--use-angle=swiftshader',
  '--enable-unsafe-swiftshader',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
];

/** Reads a layout and converts its Image panels to `ImageViewPanel`, their type name in Studio 1.48. */
function readStudioLayout(file: string) {
  const text = readFileSync(join(ROOT, 'launch', file), 'utf8');
  const layout = JSON.parse(text.replaceAll('"Image!', '"ImageViewPanel!'));
  for (const config of Object.values<Record<string, { imageTopic?: string }>>(layout.configById)) {
    if (config.imageMode) Object.assign(config, { cameraTopic: config.imageMode.imageTopic });
  }
  return layout;
}

const formatStudioPage = (layout: object) => `<!doctype html>
<meta charset="utf-8">
<div id="root"></div>
<script src="/react.js"></script>
<script src="/react-dom.js"></script>
<script>Object.assign(window, { react: React, 'react-dom': ReactDOM });</script>
<script src="/index.js"></script>
<script type="module">
  const record = { id: 'semfuse', name: 'semfuse', permission: 'CREATOR_WRITE', baseline: { data: ${JSON.stringify(layout)} } };
  const onboarding = { settingsTooltipShownForPanelTypes: ['3D', 'ImageViewPanel', 'Plot'] };
  localStorage.setItem('studio.profile-data', JSON.stringify({ currentLayoutId: record.id, onboarding }));
  const settings = { colorScheme: 'dark' };
  const nothing = async () => {};
  await waitForFonts();
  await initI18n();
  const props = {
    appConfiguration: { get: (key) => settings[key], set: nothing, addChangeListener() {}, removeChangeListener() {} },
    layoutStorage: {
      list: async () => [record],
      get: async () => record,
      put: async (_, layout) => layout,
      delete: nothing,
      importLayouts: nothing,
    },
    extensionLoaders: [],
    enableGlobalCss: true,
    deepLinks: [location.href],
    dataSources: [new FoxgloveWebSocketDataSourceFactory(), new RemoteDataSourceFactory()],
  };
  ReactDOM.render(React.createElement(App, props), document.getElementById('root'));
</script>`;

async function serveStudio(layout: string) {
  const html = formatStudioPage(readStudioLayout(layout));
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url!, 'http://localhost');
    if (pathname === '/') return response.writeHead(200, { 'content-type': 'text/html' }).end(html);
    const file = REACT_SCRIPT_PATHS[pathname] ?? join(ASSET_DIRECTORY, pathname);
    if (!existsSync(file)) return response.writeHead(404).end();
    response.writeHead(200, { 'content-type': CONTENT_TYPES[extname(file)] ?? 'application/octet-stream' });
    createReadStream(file).pipe(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

/** Connects Studio to the WebSocket at `url`. `chromiumPath` comes from `requireChromium`. */
export async function openStudio(
  chromiumPath: string,
  url: string,
  { width = 1600, height = 900, layout = 'foxglove-layout.json' } = {},
) {
  const browser = await chromium.launch({ executablePath: chromiumPath, args: CHROMIUM_FLAGS });
  const server = await serveStudio(layout);
  const close = async () => {
    await browser.close();
    server.close();
  };
  try {
    const page = await browser.newPage({ viewport: { width, height } });
    page.setDefaultTimeout(90_000);
    await page.goto(`http://127.0.0.1:${server.address().port}/?ds=foxglove-websocket&ds.url=${url}`);
    // The sidebar lists the topics once connected. Close it, so that the layout fills the window.
    await page.getByText('sensor_msgs/msg/CameraInfo').first().waitFor();
    await page.getByRole('tab', { selected: true }).first().click();
    await page.mouse.move(0, height / 2);
    return {
      page,
      /** Waits for DOM text, such as table cells and plot legends. The 3D and Image panels have none. */
      waitForText: (text: string | RegExp) => page.getByText(text).first().waitFor(),
      /**
       * Returns the pixels of the window, or of one `panel` such as `3D!map`. Also writes a PNG file if `path` is set.
       */
      async screenshot({ path, panel }: { path?: string; panel?: string } = {}) {
        const id = panel?.replace(/^Image!/, 'ImageViewPanel!');
        const target = id ? page.locator(`[data-testid~="${id}"]`).first() : page;
        return decodeColorImage(await target.screenshot({ path }));
      },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Counts the RGB pixels that are within `tolerance` of `color` in every channel. */
export function countPixels({ data }: { data: Uint8Array }, color: readonly number[], tolerance = 8): number {
  let count = 0;
  for (let byteOffset = 0; byteOffset < data.length; byteOffset += 3) {
    if (color.every((value, channel) => Math.abs(data[byteOffset + channel] - value) <= tolerance)) count++;
  }
  return count;
}
