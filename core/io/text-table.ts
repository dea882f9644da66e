import { UserError } from '../runtime/errors.js';
import { readLineBatches } from './text-file.js';

export interface TextTableRow {
  /** 1-based line number. */
  readonly line: number;
  readonly text: string;
  readonly cells: readonly string[];
}

export interface TextTable {
  readonly path: string;
  /** The cells of each comment, title and header line above the first row. */
  readonly heading: readonly (readonly string[])[];
  readonly rows: readonly TextTableRow[];
}

const MAX_LINES = 5_000_000;
const MAX_LINE_LENGTH = 10_000;
const MAX_VALUES = 40_000_000;

/** Any `#` starts a comment, except in a spreadsheet error value such as `#N/A`. */
const COMMENT = /#(?!N\/A|NAME\?|(DIV\/0|VALUE|REF|NUM|NULL)!).*/;
const PLAIN_CELL = /[^\s,;"]+/g;
const CELL = new RegExp(`"[^"]*"|${COMMENT.source}|${PLAIN_CELL.source}`, 'g');
const NUMBER = /^[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan(\(\w*\))?|1\.#(inf|ind|qnan)\d*)$/i;

export const isNumericText = (cell: string): boolean => NUMBER.test(cell);

const removeQuotes = (cell: string): string => (cell[0] === '"' && cell.slice(1, -1).trim()) || cell;
const isValue = (cell: string): boolean => cell[0] !== '#' || cell.search(COMMENT) !== 0;
const splitCells = (text: string): string[] =>
  text.includes('#') || text.includes('"')
    ? (text.match(CELL) ?? []).filter(isValue).map(removeQuotes)
    : (text.match(PLAIN_CELL) ?? []);

/** Detects a comma between digits in a line whose cells are separated by white space or semicolons. */
const hasDecimalCommas = (text: string): boolean =>
  /^[^.#]*$/.test(text) && /\d,\d/.test(text) && /\d[\s;]+[+-]?\d/.test(text);

/**
 * Streams the rows that start with a number to `onRow`, and returns when the file has ended. Spaces, tabs, commas and
 * semicolons separate cells, and `#` starts a comment. `heading` is complete before the first call.
 */
export async function scanTable(
  path: string,
  onRow: (row: TextTableRow, heading: TextTable['heading']) => void,
  maxBytes?: number,
): Promise<TextTable['heading']> {
  const heading: string[][] = [];
  let [line, rowCount, valueCount] = [0, 0, 0];
  for await (const lines of readLineBatches(path, MAX_LINE_LENGTH, maxBytes)) {
    for (const text of lines) {
      if (++line > MAX_LINES) throw new UserError(`${path} has more than the limit of ${MAX_LINES} lines`);
      if (text.length > MAX_LINE_LENGTH)
        throw createRowError({ path }, { line }, `it has over ${MAX_LINE_LENGTH} characters`);
      const cells = splitCells(text);
      if ((valueCount += cells.length) > MAX_VALUES) throw new UserError(`${path} has over ${MAX_VALUES} values`);
      if (rowCount > 0 || cells.some((cell) => isNumericText(cell) && (cell === cells[0] || cell.includes('.')))) {
        if (rowCount === 0 && hasDecimalCommas(text))
          throw createRowError(
            { path },
            { line },
            'it seems to have decimal commas; save the file with decimal points',
          );
        if (cells.length === 0) continue;
        rowCount++;
        onRow({ line, text, cells }, heading);
      } else if (text.trim()) {
        // pandas leaves its index column unnamed.
        heading.push(splitCells(text.replaceAll('#', ' ').replace(/^[,;]/, 'index,')));
      }
    }
  }
  return heading;
}

/** Reads all the rows that `scanTable` finds into memory. */
export async function readTable(path: string): Promise<TextTable> {
  const rows: TextTableRow[] = [];
  return { path, heading: await scanTable(path, (row) => rows.push(row)), rows };
}

export function createRowError(
  { path }: Pick<TextTable, 'path'>,
  { line }: Pick<TextTableRow, 'line'>,
  cause: string,
): UserError {
  return new UserError(`${path}, line ${line}: ${cause}`);
}

/** Throws a `UserError` unless `row` has exactly one cell for each of `names`. */
export function assertColumnCount(table: TextTable, row: TextTableRow, names: readonly string[]): void {
  if (row.cells.length === names.length) return;
  throw createRowError(
    table,
    row,
    `expected ${names.length} values (${names.join(' ')}) but found ${row.cells.length}`,
  );
}

/**
 * Parses one cell. Every spelling of infinity or NaN gives a non-finite value, which datasets use to mark invalid
 * poses.
 */
export function parseNumberCell(table: TextTable, row: TextTableRow, column: number): number {
  const cell = row.cells[column];
  const value = Number(cell);
  // The only finite values that `Number` accepts and `NUMBER` does not start with 0x, 0o or 0b. Skipping the regular
  // expression for the rest saves a third of the time to read a long trajectory.
  if ((Number.isFinite(value) && !(cell[1] > '9')) || isNumericText(cell)) return value;
  throw createRowError(table, row, `${JSON.stringify(cell.slice(0, 40))} is not a number`);
}

/** Reads a text file that contains one 3 x 3, 3 x 4 or 4 x 4 matrix. */
export async function readMatrix(path: string): Promise<number[][]> {
  const table = await readTable(path);
  const { rows } = table;
  if (rows.length !== 3 && rows.length !== 4) {
    throw new UserError(`${path} has ${rows.length} rows of numbers where a matrix of 3 or 4 was expected`);
  }
  const width = rows.length === 3 && rows[0].cells.length === 3 ? 3 : 4;
  return rows.map((row) => {
    if (row.cells.length !== width)
      throw createRowError(table, row, `expected ${width} values but found ${row.cells.length}`);
    return row.cells.map((_, column) => parseNumberCell(table, row, column));
  });
}
