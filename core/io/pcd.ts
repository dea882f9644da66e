// The Point Cloud Library's PCD format, presented as a PLY vertex element so that both share one interpretation.
import { decompressLzf } from './lzf.js';
import { PlyScalarType, type PlyElement, type PlyValueReader } from './ply-syntax.js';
import { isNumericText } from './text-table.js';

const MAX_HEADER_BYTES = 65536;
const MAX_DATA_BYTES = 2 ** 31 - 1;

interface FieldType {
  readonly scalar: PlyScalarType;
  readonly read: (view: DataView, offset: number) => number;
}

/** By TYPE and SIZE. */
const FIELD_TYPES = new Map<string, FieldType>([
  ['I1', { scalar: PlyScalarType.Int8, read: (view, offset) => view.getInt8(offset) }],
  ['U1', { scalar: PlyScalarType.Uint8, read: (view, offset) => view.getUint8(offset) }],
  ['I2', { scalar: PlyScalarType.Int16, read: (view, offset) => view.getInt16(offset, true) }],
  ['U2', { scalar: PlyScalarType.Uint16, read: (view, offset) => view.getUint16(offset, true) }],
  ['I4', { scalar: PlyScalarType.Int32, read: (view, offset) => view.getInt32(offset, true) }],
  ['U4', { scalar: PlyScalarType.Uint32, read: (view, offset) => view.getUint32(offset, true) }],
  ['I8', { scalar: PlyScalarType.Float64, read: (view, offset) => Number(view.getBigInt64(offset, true)) }],
  ['U8', { scalar: PlyScalarType.Float64, read: (view, offset) => Number(view.getBigUint64(offset, true)) }],
  ['F4', { scalar: PlyScalarType.Float32, read: (view, offset) => view.getFloat32(offset, true) }],
  ['F8', { scalar: PlyScalarType.Float64, read: (view, offset) => view.getFloat64(offset, true) }],
]);

interface Field extends FieldType {
  readonly name: string;
  readonly valueCount: number;
  readonly byteLength: number;
}

interface Header {
  readonly fields: readonly Field[];
  readonly pointCount: number;
  readonly encoding: string;
  readonly lineCount: number;
  readonly byteLength: number;
}

/** Returns the first value of one field of a point. A packed color is returned as its 32 bits. */
type Column = (pointIndex: number) => number;

const isPackedColor = ({ name }: Field): boolean => name === 'rgb' || name === 'rgba';

function parseCount(keyword: string, word: string | undefined): number {
  if (!/^\d{1,15}$/.test(word ?? '')) throw new Error(`its header's ${keyword} is not a non-negative integer`);
  return Number(word);
}

function parseFields(entries: ReadonlyMap<string, string[]>): Field[] {
  const names = entries.get('FIELDS') ?? [];
  if (names.length === 0) throw new Error('its header has no FIELDS');
  const [sizes, types, counts] = ['SIZE', 'TYPE', 'COUNT'].map((keyword) => {
    const words = entries.get(keyword) ?? (keyword === 'COUNT' ? names.map(() => '1') : []);
    if (words.length === names.length) return words;
    throw new Error(`its header has ${names.length} FIELDS but ${words.length} values of ${keyword}`);
  });
  return names.map((name, index) => {
    const type = FIELD_TYPES.get(types[index].toUpperCase() + sizes[index]);
    if (!type) throw new Error(`its field ${name} has the unsupported TYPE ${types[index]} and SIZE ${sizes[index]}`);
    const valueCount = parseCount('COUNT', counts[index]);
    const field = { ...type, name, valueCount, byteLength: valueCount * Number(sizes[index]) };
    if (valueCount === 0) throw new Error(`its field ${name} has a COUNT of 0`);
    if (!isPackedColor(field) || field.byteLength === 4) return field;
    throw new Error(`its field ${name} has ${field.byteLength} bytes; a packed color must have 4`);
  });
}

function parseHeader(bytes: Buffer): Header {
  const dataLine = /^[ \t]*DATA[ \t]+(\w+)[ \t]*(\r\n?|\n|$)/im.exec(bytes.toString('latin1', 0, MAX_HEADER_BYTES));
  if (!dataLine) throw new Error(`it has no PCD header with a DATA line within ${MAX_HEADER_BYTES} bytes`);
  const lines = bytes.toString('utf8', 0, dataLine.index).split(/\r\n?|\n/);
  const entries = new Map(
    lines.map((line) => {
      const [keyword, ...words] = line.trim().toLowerCase().split(/\s+/);
      return [keyword.toUpperCase(), words];
    }),
  );
  const getCount = (keyword: string) => parseCount(keyword, entries.get(keyword)?.[0]);
  return {
    fields: parseFields(entries),
    pointCount: entries.has('POINTS') ? getCount('POINTS') : getCount('WIDTH') * getCount('HEIGHT'),
    encoding: dataLine[1].toLowerCase(),
    lineCount: lines.length,
    byteLength: dataLine.index + dataLine[0].length,
  };
}

/**
 * PCL writes a packed color as an integer, whatever its TYPE. Open3D and older PCL write the float with the same bits.
 */
function parsePackedColor(word: string): number {
  return /^-?\d+$/.test(word) ? Number(word) >>> 0 : new Uint32Array(Float32Array.of(Number(word)).buffer)[0];
}

function parseAsciiColumns({ fields, pointCount, lineCount }: Header, body: Buffer): Column[] {
  const valueCount = fields.reduce((sum, field) => sum + field.valueCount, 0);
  if (2 * pointCount * valueCount > body.length + 1) throw new Error(`it holds fewer than its ${pointCount} POINTS`);
  const columns = fields.map(() => new Float64Array(pointCount));
  const terminator = body.includes('\n') ? '\n' : '\r';
  let pointIndex = 0;
  for (let start = 0, line = lineCount + 1; start < body.length; line++) {
    const terminatorOffset = body.indexOf(terminator, start);
    const end = terminatorOffset < 0 ? body.length : terminatorOffset;
    const words = body.toString('latin1', start, end).match(/\S+/g);
    start = end + 1;
    if (!words || words[0].startsWith('#')) continue;
    if (pointIndex === pointCount) throw new Error(`it holds more than its ${pointCount} POINTS, from line ${line}`);
    if (words.length !== valueCount) throw new Error(`line ${line} has ${words.length} values, not ${valueCount}`);
    let wordIndex = 0;
    for (const [index, field] of fields.entries()) {
      const word = words[wordIndex];
      if (!isNumericText(word)) throw new Error(`${JSON.stringify(word.slice(0, 40))} on line ${line} is not a number`);
      columns[index][pointIndex] = isPackedColor(field) ? parsePackedColor(word) : Number(word);
      wordIndex += field.valueCount;
    }
    pointIndex++;
  }
  if (pointIndex < pointCount) throw new Error(`it holds ${pointIndex} of its ${pointCount} POINTS`);
  return columns.map((column) => (index) => column[index]);
}

function decompressBody(body: Buffer, dataBytes: number): Buffer {
  if (body.length < 8 || 8 + body.readUInt32LE(0) > body.length) throw new Error('its compressed data is truncated');
  if (body.readUInt32LE(4) !== dataBytes) {
    throw new Error(`its compressed data holds ${body.readUInt32LE(4)} bytes, and its header implies ${dataBytes}`);
  }
  return decompressLzf(body.subarray(8, 8 + body.readUInt32LE(0)), dataBytes);
}

/** `binary` data is stored point by point, and `binary_compressed` data field by field. */
function parseBinaryColumns({ fields, pointCount, encoding }: Header, body: Buffer): Column[] {
  const pointBytes = fields.reduce((sum, { byteLength }) => sum + byteLength, 0);
  const dataBytes = pointBytes * pointCount;
  if (dataBytes > MAX_DATA_BYTES) throw new Error(`its ${pointCount} POINTS exceed the limit of 2 GiB`);
  const isCompressed = encoding === 'binary_compressed';
  const data = isCompressed ? decompressBody(body, dataBytes) : body;
  if (data.length < dataBytes) throw new Error(`it is truncated: its ${pointCount} POINTS need ${dataBytes} bytes`);
  // PCL pads a binary file with zeros.
  if (data.subarray(dataBytes).some((byte) => byte > 0x20))
    throw new Error(`it holds more than its ${pointCount} POINTS`);
  const view = new DataView(data.buffer, data.byteOffset, dataBytes);
  let fieldOffset = 0;
  return fields.map((field) => {
    const [start, stride] = isCompressed ? [fieldOffset * pointCount, field.byteLength] : [fieldOffset, pointBytes];
    const { read } = isPackedColor(field) ? FIELD_TYPES.get('U4')! : field;
    fieldOffset += field.byteLength;
    return (index) => read(view, start + index * stride);
  });
}

/** Points whose position is not finite, as an organized cloud has for pixels without depth, are omitted. */
export function parsePcd(bytes: Buffer): { elements: PlyElement[]; values: PlyValueReader } {
  const header = parseHeader(bytes);
  const { fields, pointCount, encoding } = header;
  if (!['ascii', 'binary', 'binary_compressed'].includes(encoding)) {
    throw new Error(`its DATA is "${encoding}", not ascii, binary or binary_compressed`);
  }
  const columns = (encoding === 'ascii' ? parseAsciiColumns : parseBinaryColumns)(
    header,
    bytes.subarray(header.byteLength),
  );
  const properties = fields.flatMap((field, index) => {
    const column = columns[index];
    if (!isPackedColor(field)) return [{ name: field.name, type: field.scalar, column }];
    return ['red', 'green', 'blue'].map((name, channel) => ({
      name,
      type: PlyScalarType.Uint8,
      column: (pointIndex: number) => (column(pointIndex) >>> (16 - 8 * channel)) & 0xff,
    }));
  });
  const [x, y, z] = ['x', 'y', 'z'].map((axis) => columns[fields.findIndex(({ name }) => name === axis)]);
  if (!x || !y || !z) throw new Error('its FIELDS do not include x, y and z');
  const finiteIndices = new Uint32Array(pointCount);
  let count = 0;
  for (let index = 0; index < pointCount; index++) {
    if (Number.isFinite(x(index) + y(index) + z(index))) finiteIndices[count++] = index;
  }

  let [vertexIndex, propertyIndex] = [0, 0];
  const values: PlyValueReader = {
    readValue: () => properties[propertyIndex++].column(finiteIndices[vertexIndex]),
    endItem() {
      vertexIndex++;
      propertyIndex = 0;
    },
    getRemainingBytes: () => Buffer.alloc(0),
  };
  return { elements: [{ name: 'vertex', count, properties }], values };
}
