import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { REFERENCE_PATH, generateReferencePage } from './reference-page.js';

const DOCS_DIRECTORY = dirname(REFERENCE_PATH);
const pages = readdirSync(DOCS_DIRECTORY).filter((name) => name.endsWith('.md'));
const readText = (path) => readFileSync(path, 'utf8');
const toAnchor = (heading) =>
  heading
    .toLowerCase()
    .replace(/^#+ |[^\w -]/g, '')
    .replaceAll(' ', '-');

describe('the manual', () => {
  it('has a reference page that matches the settings and topics in the code', async () => {
    assert.equal(readText(REFERENCE_PATH), await generateReferencePage(), 'run npm run reference');
  });

  it('lists every page in the README', () => {
    const readme = readText(join(DOCS_DIRECTORY, '../README.md'));
    assert.deepEqual(
      pages.filter((page) => !readme.includes(`(docs/${page})`)),
      [],
    );
  });

  it('links only to files and headings that exist', () => {
    for (const path of [...pages, '../README.md', '../CHANGELOG.md', '../CONTRIBUTING.md'].map((page) =>
      resolve(DOCS_DIRECTORY, page),
    )) {
      for (const [link, file, anchor] of readText(path).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
        const target = file ? resolve(dirname(path), file) : path;
        assert.ok(existsSync(target), `${path}: ${link}`);
        const headings = anchor && readText(target).match(/^#+ .*/gm);
        assert.ok(!anchor || headings.map(toAnchor).includes(anchor), `${path}: ${link}`);
      }
    }
  });
});
