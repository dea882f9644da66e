// Reads ScanNet's text formats: one id per vertex, and mask lists.
import { realpath } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { UserError } from '../../core/runtime/errors.js';
import { truncateText, readBytes, readText } from '../../core/io/text-file.js';
import { parseNumberCell, readTable, createRowError } from '../../core/io/text-table.js';
import { IGNORED_ID } from '../metrics/label-ids.js';
import type { InstanceMask } from '../metrics/masks.js';
import type { Geometry } from '../metrics/indexed-geometry.js';

const IDS_PER_CLASS = 1000;
const MAX_MASKS = 10_000;
/** A line that ends in a label and a confidence is a mask row and not a header, whatever its file extension. */
const ENDS_IN_NUMBERS = /^[^#]*\d"?[\s,;]+"?\d*\.\d+["\s,;]*$/;
const MASK_ROW = /^"?([^"#,;\t]+\.txt)"?[\s,;]+"?([^\s,;"]+)"?[\s,;]+"?([^\s,;"]+)"?[\s,;]*(#.*)?$/i;

/**
 * A fast path for files with only integers and line endings, as a scene's masks total tens of millions of lines.
 * Returns undefined for any other content.
 */
function parseIntegerColumn(bytes: Buffer): Float64Array | undefined {
  const values = new Float64Array((bytes.length >> 1) + 1);
  let [count, value, sign] = [0, -1, 1];
  for (let offset = 0; offset <= bytes.length; offset++) {
    const byte = offset < bytes.length ? bytes[offset] : 10;
    if (byte >= 48 && byte <= 57) value = 10 * Math.max(value, 0) + byte - 48;
    else if (byte === 45 && value < 0 && sign > 0) sign = -1;
    else if ((byte !== 10 && byte !== 13) || (value < 0 && sign < 0)) return undefined;
    else if (value >= 0) [values[count++], value, sign] = [sign * value, -1, 1];
  }
  return values.subarray(0, count);
}

async function readColumn(path: string): Promise<Float64Array> {
  const integers = parseIntegerColumn(await readBytes(path));
  if (integers) return integers;
  const table = await readTable(path);
  return Float64Array.from(table.rows, (row) => {
    if (row.cells.length !== 1)
      throw createRowError(table, row, `expected one id but found ${row.cells.length} values`);
    const id = parseNumberCell(table, row, 0);
    if (!Number.isInteger(id)) throw createRowError(table, row, `${row.cells[0]} is not an integer`);
    return id;
  });
}

/** Converts negative ids, and those above 65535, to `IGNORED_ID`. */
export const toLabels = (rawIds: Float64Array): Uint16Array =>
  new Uint16Array(rawIds.map((rawId) => (rawId < 0 ? IGNORED_ID : Math.min(rawId, IGNORED_ID))));

/**
 * Parses a column of class ids, or of 1000 x class id + instance number, as in ScanNet's ground-truth instance files.
 */
function parseLabelColumn(rawIds: Float64Array): Geometry {
  const distinct = [...new Set(rawIds)].filter((rawId) => rawId > 0).sort((a, b) => a - b);
  const isClassAndObject = (rawId: number) => rawId >= IDS_PER_CLASS && rawId !== IGNORED_ID;
  if (!distinct.some(isClassAndObject)) return { labels: toLabels(rawIds) };
  const instanceIdByRawId = new Map(distinct.filter(isClassAndObject).map((rawId, index) => [rawId, index + 1]));
  if (instanceIdByRawId.size > 0xffff || 2 * instanceIdByRawId.size < distinct.length)
    return { labels: toLabels(rawIds) };
  return {
    labels: toLabels(rawIds.map((rawId) => Math.floor(rawId / IDS_PER_CLASS))),
    instances: new Uint16Array(rawIds.map((rawId) => instanceIdByRawId.get(rawId) ?? 0)),
  };
}

function parseMaskList(path: string, lines: readonly string[]) {
  const rows: (Omit<InstanceMask, 'points'> & { file: string; createError: (cause: string) => UserError })[] = [];
  for (const [index, line] of lines.entries()) {
    const createError = (cause: string) => new UserError(`${path}, line ${index + 1}: ${truncateText(cause)}`);
    const [, file, ...cells] = MASK_ROW.exec(line) ?? [];
    const isHeader = rows.length === 0 && !/\.txt/i.test(line) && !ENDS_IN_NUMBERS.test(line);
    if (!file && (isHeader || /^[\s,;]*(#|$)/.test(line))) continue;
    const [label, confidence] = cells.map(Number);
    if (!file || !Number.isInteger(label) || !Number.isFinite(confidence)) {
      throw createError('expected "mask.txt label_id confidence"');
    }
    if (rows.push({ file, label, confidence, createError }) > MAX_MASKS)
      throw createError(`a scene may have at most ${MAX_MASKS} masks`);
  }
  return rows;
}

async function readMasks(path: string, lines: readonly string[]): Promise<Geometry> {
  const root = await realpath(dirname(path));
  const masks: InstanceMask[] = [];
  // Some methods list one mask under several classes.
  const pointsByFile = new Map<string, number[]>();
  let pointCount: number | undefined;
  for (const { file, label, confidence, createError } of parseMaskList(path, lines)) {
    if (!pointsByFile.has(file)) {
      const maskPath = await realpath(join(root, file.replaceAll('\\', '/'))).catch(() => undefined);
      if (!maskPath?.startsWith(root.endsWith(sep) ? root : root + sep))
        throw createError(`there is no ${file} inside ${dirname(path)}`);
      const maskValues = await readColumn(maskPath);
      if (maskValues.length !== (pointCount ??= maskValues.length)) {
        throw createError(`${file} has ${maskValues.length} values, but the preceding masks have ${pointCount}`);
      }
      const points: number[] = [];
      for (let point = 0; point < maskValues.length; point++) if (maskValues[point] !== 0) points.push(point);
      pointsByFile.set(file, points);
    }
    masks.push({ label, confidence, points: pointsByFile.get(file)! });
  }
  return { masks, pointCount };
}

/** Reads an id column or a mask list. An empty file is an empty mask list, from a method that detected no instances. */
export async function readTextLabels(path: string): Promise<Geometry> {
  const text = await readText(path);
  if (/^[^#\n]*\.txt/im.test(text) || !text.trim()) {
    return readMasks(
      path,
      text.split('\n').map((line) => line.trim()),
    );
  }
  const rawIds = await readColumn(path);
  if (rawIds.length === 0) throw new UserError(`${path} contains no labels: expected one id on each line`);
  return parseLabelColumn(rawIds);
}
