import { createReadError, MIB, readText } from '../../../core/io/text-file.js';
import { MAX_NYU40_ID } from '../label-images.js';
import { findInAncestors } from '../find-in-ancestors.js';
import type { SourceOptions } from '../../source.js';
import type { ScanFiles } from './scan.js';

export const LABEL_TABLE_NAME = 'scannetv2-labels.combined.tsv';
export const MISSING_LABEL_TABLE_HINT = `Put ${LABEL_TABLE_NAME} in the scan's directory or a parent directory, or specify it with --label-table.`;

/** Maps raw ScanNet categories to NYU40 ids. */
export interface ScanNetLabelTable {
  readonly nyu40ByRawId: Uint16Array;
  /** Keys are normalized by `normalizeCategoryName`. */
  readonly nyu40ByName: ReadonlyMap<string, number>;
}

const MAX_TABLE_BYTES = 4 * MIB;
const MAX_ROWS = 20_000;
const MISSING_COLUMNS_MESSAGE = 'it needs the columns id, raw_category and nyu40id in every row';
/** Accepts a trailing `.0`, as spreadsheets and pandas write it. */
const INTEGER_PATTERN = /^\d+(\.0*)?$/;

export const normalizeCategoryName = (name: string): string => name.trim().toLowerCase();

async function parseLabelTable(text: string): Promise<ScanNetLabelTable> {
  const lines = text.split('\n').filter(Boolean);
  if (lines.length > MAX_ROWS) throw new Error(`it has more than the limit of ${MAX_ROWS} rows`);
  const headerIndex = lines.findIndex((line) => /nyu.?40.?id/i.test(line));
  if (headerIndex < 0) throw new Error(MISSING_COLUMNS_MESSAGE);
  const { parse } = await import('csv-parse/sync');
  const rows = parse<Partial<Record<string, string>>>(lines.slice(headerIndex).join('\n'), {
    columns: (header: string[]) => header.map((name) => name.toLowerCase().replace(/[^a-z\d]/g, '')),
    delimiter: /[\t;,]/.exec(lines[headerIndex])?.[0],
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_empty_values: true,
  });
  const nyu40ByRawId = new Uint16Array(2 ** 16);
  const nyu40ByName = new Map<string, number>();
  if (rows.length === 0) throw new Error('it has no rows');
  for (const row of rows) {
    const { id, rawcategory: name, nyu40id } = row;
    if (id === undefined || !name || nyu40id === undefined)
      throw new Error(`${MISSING_COLUMNS_MESSAGE}, and one is ${JSON.stringify(row)}`);
    if (
      ![id.trim(), nyu40id.trim() || '0'].every((cell) => INTEGER_PATTERN.test(cell)) ||
      Number(nyu40id) > MAX_NYU40_ID
    ) {
      throw new Error(`the row of ${JSON.stringify(name)} has id "${id}" and nyu40id "${nyu40id}"`);
    }
    nyu40ByRawId[Number(id)] ||= Number(nyu40id);
    nyu40ByName.set(normalizeCategoryName(name), Number(nyu40id));
  }
  return { nyu40ByRawId, nyu40ByName };
}

/** Reads the user's copy of the label table, which only ScanNet may distribute. Returns undefined if none is found. */
export async function findLabelTable(scan: ScanFiles, options: SourceOptions): Promise<ScanNetLabelTable | undefined> {
  const path = options.labelTable ?? findInAncestors(scan.directory, LABEL_TABLE_NAME);
  if (!path) return undefined;
  return parseLabelTable(await readText(path, MAX_TABLE_BYTES)).catch((error: unknown) => {
    throw createReadError(path, error);
  });
}
