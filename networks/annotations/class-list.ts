import { parse } from 'csv-parse/sync';
import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import type { Rgb } from '../../core/labels/labels.js';
import { MIB, readJson, readText } from '../../core/io/text-file.js';
import { normalizeClassName, type NamedClass } from './class-registry.js';

export const CLASS_LIST_FILE_PATTERN =
  /^_?(label_?map|labels|label_(colou?rs|names)|classes|class_(names|dict)|id2label)\.(txt|csv|tsv|json)$/i;

const INTEGER_PATTERN = /^\d+(\.0+|(\.\d+)?e\+\d+)?$/i;
const HEX_COLOR_PATTERN = /^#[\da-f]{6}$/i;
const HEADER_CELL_PATTERN =
  /^(pixel ?value|id|index|value|class([ _]?(id|names?))?|labels?|names?|colou?r|rgb|hex|[rgb]|red|green|blue)$/i;

/** Parses a class name with an optional id and an optional color, each before or after the name. */
function parseClassLine(line: string): NamedClass | 'heading' {
  const [cells] = parse(line, { delimiter: [',', ';', ':', '\t', '='], relax_quotes: true });
  const nonEmptyCells = cells.map((cell) => cell.trim()).filter(Boolean);
  const parts = nonEmptyCells.length > 1 ? nonEmptyCells : nonEmptyCells[0].split(/\s+/);
  if (
    parts.filter((part) => HEADER_CELL_PATTERN.test(part)).length > 1 &&
    !parts.some((part) => INTEGER_PATTERN.test(part))
  ) {
    const colors = parts.filter((part) => /^([rgb]|red|green|blue)$/i.test(part)).map(([letter]) => letter);
    if (!/^(rgb)?$/i.test(colors.join(''))) throw new Error('the color columns must be red, green, blue in that order');
    return 'heading';
  }
  // A color may occupy a single cell: "(128, 0, 0)" or "128 0 0".
  const tokens = parts.flatMap((part) => (/^[\d\s,()[\]]+$/.test(part) ? (part.match(/\d+/g) ?? []) : [part]));
  const numbers = tokens.filter((token) => INTEGER_PATTERN.test(token)).map(Number);
  const hex = tokens.find((token) => HEX_COLOR_PATTERN.test(token));
  const texts = tokens.filter((token) => !INTEGER_PATTERN.test(token) && token !== hex);
  // Additional text cells, such as CVAT's parts and actions, are not part of the name.
  const name = nonEmptyCells.length > 1 ? texts[0] : texts.join(' ');
  const rgb = hex ? [...Buffer.from(hex.slice(1), 'hex')] : numbers.length >= 3 ? numbers.splice(-3) : undefined;
  if (!name || numbers.length > 1 || rgb?.some((value) => value > 255)) {
    throw new Error('expected a name with an id, a color or both, such as "1 pallet" or "pallet:255,128,0"');
  }
  return { name, id: numbers[0], color: rgb as Rgb | undefined };
}

function parseClassListText(path: string, text: string): NamedClass[] {
  let rows: { line: number; namedClass: NamedClass }[] = [];
  for (const [index, line] of text.split('\n').entries()) {
    if (/^[\s,;"]*$|^\s*"?#(?![\da-f]{6}\b|N\/A|[\w/]+[!?])|^sep=.$/i.test(line)) continue;
    try {
      const namedClass = parseClassLine(line.trim());
      // Lines above a header row that have no id and no color are a title, and are discarded.
      if (namedClass !== 'heading') rows.push({ line: index + 1, namedClass });
      else if (rows.every((row) => row.namedClass.id === undefined && !row.namedClass.color)) rows = [];
    } catch (error) {
      throw new UserError(`${path}, line ${index + 1}: ${(error as Error).message}`);
    }
  }
  const describeFields = ({ id, color }: NamedClass) =>
    `${id === undefined ? 'no' : 'an'} id and ${color ? 'a' : 'no'} color`;
  const inconsistentRow = rows.find(
    ({ namedClass }) => describeFields(namedClass) !== describeFields(rows[0].namedClass),
  );
  if (inconsistentRow) {
    throw new UserError(
      `${path}, line ${inconsistentRow.line} has ${describeFields(inconsistentRow.namedClass)}, but line ${rows[0].line} has ${describeFields(rows[0].namedClass)}: ` +
        'give every class an id, and put a comma between it and the name',
    );
  }
  return rows.map(({ namedClass }) => namedClass);
}

const jsonSchema = z.union(
  [
    z.array(z.string()).transform((names) => names.map((name) => ({ name }))),
    z
      .record(z.string().regex(INTEGER_PATTERN), z.string())
      .transform((byId) => Object.entries(byId).map(([id, name]) => ({ id: Number(id), name }))),
    z
      .record(z.string(), z.int().min(0))
      .transform((byName) => Object.entries(byName).map(([name, id]) => ({ id, name }))),
    // The legend that `semfuse segment` writes next to its labels, which users correct and then train on.
    z
      .object({ classes: z.array(z.object({ id: z.int().min(1), name: z.string() })) })
      .transform(({ classes }) => classes),
  ],
  'expected a list of names, names by id, or ids by name',
);

/** Reads a text, CSV or JSON class list. Either every class has an id or none does; the same applies to colors. */
export async function readClassList(path: string): Promise<NamedClass[]> {
  const listedClasses: NamedClass[] = /\.json$/i.test(path)
    ? await readJson(path, jsonSchema, MIB)
    : parseClassListText(path, await readText(path, MIB));
  // LabelMe class lists start with `__ignore__`, which represents id -1.
  const classes = listedClasses.filter(({ name }) => name !== '__ignore__');
  if (classes.length === 0) throw new UserError(`${path} lists no class`);
  const nameByValue = new Map<string, string>();
  for (const { name, id, color } of classes) {
    const value = id !== undefined ? `the id ${id}` : color && `the color ${color.join(',')}`;
    const existingName = value && nameByValue.get(value);
    if (existingName && normalizeClassName(existingName) !== normalizeClassName(name))
      throw new UserError(`${path} assigns ${value} to both "${existingName}" and "${name}"`);
    if (value) nameByValue.set(value, name);
  }
  return classes;
}
