import { Lexer, LineCounter, parseDocument, type Document } from 'yaml';
import { UserError } from '../runtime/errors.js';
import { truncateText, createReadError, readSettingsText } from './text-file.js';

const MAX_TOKENS = 100_000;
const MAX_DEPTH = 32;
const MAX_DEPTH_MESSAGE = `it is nested more than ${MAX_DEPTH} deep`;

export interface YamlFile {
  readonly root: unknown;
  readonly document: Document;
  /** Returns the 1-based line number of a character offset. */
  getLineNumber(offset: number): number;
}

/** Also detects cyclic values, which YAML aliases can create. */
const isTooDeep = (value: unknown, depth = 0): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (depth === MAX_DEPTH || Object.values(value).some((part) => isTooDeep(part, depth + 1)));

function parseWithTokenLimit(text: string, lineCounter: LineCounter): Document {
  const tokens = new Lexer().lex(text);
  for (let count = 0; !tokens.next().done; count++) {
    if (count === MAX_TOKENS) throw new Error(`it has more than the limit of ${MAX_TOKENS} YAML tokens`);
  }
  // The parser creates an Error for each syntax error, and capturing their stack traces would take seconds.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' });
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Parses a YAML configuration file, or `text` if provided, in which case `path` is used only in error messages. */
export function readYaml(path: string, text = readSettingsText(path)): YamlFile {
  const lineCounter = new LineCounter();
  const getLineNumber = (offset: number) => Math.max(1, lineCounter.linePos(offset).line);
  try {
    const document = parseWithTokenLimit(text, lineCounter);
    // Only the first syntax error is reported, since later ones are usually caused by it.
    const syntaxError = document.errors.at(0);
    if (syntaxError) {
      const cause = syntaxError.code === 'RESOURCE_EXHAUSTION' ? MAX_DEPTH_MESSAGE : truncateText(syntaxError.message);
      throw new UserError(`${path}, line ${getLineNumber(syntaxError.pos[0])}: ${cause}`);
    }
    const root: unknown = document.toJS();
    if (isTooDeep(root)) throw new Error(MAX_DEPTH_MESSAGE);
    return { root, document, getLineNumber };
  } catch (error) {
    throw error instanceof UserError
      ? error
      : createReadError(path, error instanceof RangeError ? MAX_DEPTH_MESSAGE : error);
  }
}
