// Parses PLY's header and its ASCII or binary values. ply.ts interprets the elements and properties.
import { isNumericText } from './text-table.js';

export const enum PlyScalarType {
  Int8,
  Uint8,
  Int16,
  Uint16,
  Int32,
  Uint32,
  Float32,
  Float64,
}
const SCALAR_BYTES = [1, 1, 2, 2, 4, 4, 4, 8];
/** Each type has two names, so the list covers `PlyScalarType` twice, in order. */
const SCALAR_NAMES =
  'char uchar short ushort int uint float double int8 uint8 int16 uint16 int32 uint32 float32 float64'.split(' ');
const MAX_HEADER_BYTES = 65536;

interface PlyProperty {
  readonly name: string;
  readonly type: PlyScalarType;
  /** For a list property, the type of its length prefix. */
  readonly lengthType?: PlyScalarType;
}

export interface PlyElement {
  readonly name: string;
  readonly count: number;
  readonly properties: PlyProperty[];
}

/** Reads the values of a PLY body sequentially. */
export interface PlyValueReader {
  readValue(type: PlyScalarType): number;
  endItem(): void;
  /** Returns the unread bytes. */
  getRemainingBytes(): Buffer;
}

class BinaryValueReader implements PlyValueReader {
  #offset = 0;
  readonly #view: DataView;
  constructor(
    private readonly bytes: Buffer,
    private readonly littleEndian: boolean,
  ) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  endItem(): void {}

  getRemainingBytes(): Buffer {
    return this.bytes.subarray(this.#offset);
  }

  readValue(type: PlyScalarType): number {
    const { littleEndian } = this;
    const view = this.#view;
    const offset = this.#offset;
    this.#offset += SCALAR_BYTES[type];
    if (this.#offset > view.byteLength) throw new Error('it is truncated');
    switch (type) {
      case PlyScalarType.Int8:
        return view.getInt8(offset);
      case PlyScalarType.Uint8:
        return view.getUint8(offset);
      case PlyScalarType.Int16:
        return view.getInt16(offset, littleEndian);
      case PlyScalarType.Uint16:
        return view.getUint16(offset, littleEndian);
      case PlyScalarType.Int32:
        return view.getInt32(offset, littleEndian);
      case PlyScalarType.Uint32:
        return view.getUint32(offset, littleEndian);
      case PlyScalarType.Float32:
        return view.getFloat32(offset, littleEndian);
      case PlyScalarType.Float64:
        return view.getFloat64(offset, littleEndian);
    }
  }
}

const [TAB, NEWLINE, SPACE] = Buffer.from('\t\n ');

class TextValueReader implements PlyValueReader {
  #offset = 0;
  constructor(
    private readonly bytes: Buffer,
    private line: number,
  ) {}

  /** Throws if the line has more values. Otherwise a column missing from the header would shift all later values. */
  endItem(): void {
    const { bytes } = this;
    while (bytes[this.#offset] === SPACE || bytes[this.#offset] === TAB) this.#offset++;
    if (bytes[this.#offset] > SPACE) throw new Error(`the values up to line ${this.line} do not match its header`);
  }

  getRemainingBytes(): Buffer {
    return this.bytes.subarray(this.#offset);
  }

  readValue(): number {
    const { bytes } = this;
    let offset = this.#offset;
    for (; offset < bytes.length && bytes[offset] <= SPACE; offset++) if (bytes[offset] === NEWLINE) this.line++;
    const start = offset;
    while (offset < bytes.length && bytes[offset] > SPACE) offset++;
    this.#offset = offset;
    if (offset === start) throw new Error('it is truncated');
    const token = bytes.toString('latin1', start, offset);
    const value = Number(token);
    if (Number.isNaN(value) && !isNumericText(token)) {
      throw new Error(`${JSON.stringify(token.slice(0, 40))} on line ${this.line} is not a number`);
    }
    return value;
  }
}

export const isVertexElement = ({ name }: PlyElement) => name === 'vertex';

export function parsePlyHeader(bytes: Buffer): { elements: PlyElement[]; values: PlyValueReader } {
  const start = bytes.toString('latin1', 0, MAX_HEADER_BYTES);
  if (!/^(\xef\xbb\xbf)?\s*ply\s/i.test(start)) throw new Error('it does not start with a PLY header');
  const end = /^[ \t]*end_header[ \t]*(\r\n?|\n)/im.exec(start);
  if (!end) throw new Error(`its header has no end_header within ${MAX_HEADER_BYTES} bytes`);
  const bodyOffset = end.index + end[0].length;
  const lines = bytes.toString('utf8', 0, bodyOffset).split(/\r\n?|\n/);
  const elements: PlyElement[] = [];
  let format = '';
  lines.forEach((line, index) => {
    const createMalformedError = () =>
      new Error(`line ${index + 1} of its header is malformed: ${JSON.stringify(line.trim().slice(0, 80))}`);
    const parseScalarType = (name: string): PlyScalarType => {
      if (!SCALAR_NAMES.includes(name)) throw createMalformedError();
      return SCALAR_NAMES.indexOf(name) % SCALAR_BYTES.length;
    };
    const [keyword, ...tokens] = line.trim().toLowerCase().split(/\s+/);
    if (keyword === 'format') format = tokens[0];
    if (keyword === 'element') {
      if (!/^\d+$/.test(tokens[1]) || (tokens[0] === 'vertex' && elements.some(isVertexElement)))
        throw createMalformedError();
      elements.push({ name: tokens[0], count: Number(tokens[1]), properties: [] });
    }
    if (keyword === 'property') {
      if (elements.length === 0 || tokens.length !== (tokens[0] === 'list' ? 4 : 2)) throw createMalformedError();
      const [name, type, lengthType] = tokens.reverse();
      const property = {
        name,
        type: parseScalarType(type),
        lengthType: lengthType ? parseScalarType(lengthType) : undefined,
      };
      elements[elements.length - 1].properties.push(property);
    }
  });

  const body = bytes.subarray(bodyOffset);
  // Validate the element counts against the file size before allocating, so that a corrupt count cannot exhaust memory.
  const minValueCount = elements.reduce(
    (sum, { count, properties }) => sum + count * Math.max(1, properties.length),
    0,
  );
  if (minValueCount > body.length)
    throw new Error(
      `it is truncated: its header declares at least ${minValueCount} values, but its body has ${body.length} bytes`,
    );
  if (format === 'ascii') return { elements, values: new TextValueReader(body, lines.length) };
  if (!/^binary_(little|big)_endian$/.test(format)) throw new Error(`its format "${format}" is unknown`);
  return { elements, values: new BinaryValueReader(body, format === 'binary_little_endian') };
}

export const isVertexIndexList = ({ name }: PlyProperty) => name === 'vertex_indices' || name === 'vertex_index';

/**
 * Calls `onItem` for each item of an element, with one scalar per property and, for a face, its vertex indices. Both
 * arrays are reused between calls.
 */
export function readPlyItems(
  values: PlyValueReader,
  { name, count, properties }: PlyElement,
  onItem: (item: number, scalars: Float64Array, vertexIndices: number[]) => void,
): void {
  const scalars = new Float64Array(properties.length);
  const indexListPosition = properties.findIndex(isVertexIndexList);
  const vertexIndices: number[] = [];
  for (let item = 0; item < count; item++) {
    for (let p = 0; p < properties.length; p++) {
      const { type, lengthType } = properties[p];
      scalars[p] = values.readValue(lengthType ?? type);
      if (lengthType === undefined) continue;
      if (scalars[p] >>> 0 !== scalars[p]) throw new Error(`${name} ${item} has a list of ${scalars[p]} values`);
      for (let i = 0; i < scalars[p]; i++) {
        const value = values.readValue(type);
        if (p === indexListPosition) vertexIndices[i] = value;
      }
      if (p === indexListPosition && vertexIndices.length !== scalars[p]) vertexIndices.length = scalars[p];
    }
    values.endItem();
    onItem(item, scalars, vertexIndices);
  }
}

export function assertEndOfPly(values: PlyValueReader): void {
  if (values.getRemainingBytes().some((byte) => byte > SPACE))
    throw new Error('it holds more data than its header declares');
}
