// Node resolves and links zod's hundred modules on every start, even with the compile cache. Loading them as one file
// saves a quarter of the time of `semfuse score trajectory` and `semfuse --help`.
import { writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const omitLocales = {
  name: 'omit-locales',
  setup: (bundler) => bundler.onLoad({ filter: /locales.index\.js$/ }, () => ({ contents: 'export {}' })),
};

/** Imports under dist/ resolve to `outputDirectory` before the installed package. */
export async function bundleZod(outputDirectory) {
  await build({
    stdin: { contents: "export { z } from 'zod'", resolveDir: '.' },
    outfile: `${outputDirectory}/index.mjs`,
    bundle: true,
    format: 'esm',
    minifyWhitespace: true,
    plugins: [omitLocales],
  });
  writeFileSync(`${outputDirectory}/package.json`, JSON.stringify({ exports: './index.mjs' }));
}
