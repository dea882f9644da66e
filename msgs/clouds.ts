import type { LabeledCloud, MapCloud } from '../core/geometry/cloud.js';
import { UserError } from '../core/runtime/errors.js';
import { UNLABELED_COLOR } from '../core/labels/labels.js';
import type { Header, PointCloud2, PointField } from './standard.js';

const UINT32 = 6;
const FLOAT32 = 7;

/**
 * Each field has four bytes. `rgb` is packed bits declared as FLOAT32, and `label` is UINT32, the only types that PCL
 * reads.
 */
const MAP_FIELDS: readonly PointField[] = Object.entries({
  x: FLOAT32,
  y: FLOAT32,
  z: FLOAT32,
  label: UINT32,
  label_rgb: UINT32,
  rgb: FLOAT32,
  confidence: FLOAT32,
}).map(([name, datatype], index) => ({ name, offset: 4 * index, datatype, count: 1 }));
const LABELED_FIELDS = MAP_FIELDS.slice(0, 5);
const COLORED_FIELDS = [...MAP_FIELDS.slice(0, 3), { ...MAP_FIELDS[5], offset: 12 }];

type ScalarReader = (view: DataView, offset: number, littleEndian: boolean) => number;

/** Keyed by `PointField.datatype`. */
const DATATYPES: Partial<Record<number, { bytes: number; read: ScalarReader }>> = {
  1: { bytes: 1, read: (view, offset) => view.getInt8(offset) },
  2: { bytes: 1, read: (view, offset) => view.getUint8(offset) },
  3: { bytes: 2, read: (view, offset, littleEndian) => view.getInt16(offset, littleEndian) },
  4: { bytes: 2, read: (view, offset, littleEndian) => view.getUint16(offset, littleEndian) },
  5: { bytes: 4, read: (view, offset, littleEndian) => view.getInt32(offset, littleEndian) },
  6: { bytes: 4, read: (view, offset, littleEndian) => view.getUint32(offset, littleEndian) },
  7: { bytes: 4, read: (view, offset, littleEndian) => view.getFloat32(offset, littleEndian) },
  8: { bytes: 8, read: (view, offset, littleEndian) => view.getFloat64(offset, littleEndian) },
};

/** Packs a color as 0x00RRGGBB. The zero alpha byte ensures that the bits are never a float NaN. */
function packColor(colors: ArrayLike<number>, index: number): number {
  return (colors[3 * index] << 16) | (colors[3 * index + 1] << 8) | colors[3 * index + 2];
}

/**
 * Writes the fields `x y z label label_rgb`, plus `rgb confidence` for a `MapCloud`. `palette` comes from
 * `createLabelPalette`.
 */
export function toPointCloud(header: Header, cloud: LabeledCloud | MapCloud, palette: Uint8Array): PointCloud2 {
  const { positionsM, labels } = cloud;
  const map = 'colors' in cloud ? cloud : undefined;
  const fields = map ? MAP_FIELDS : LABELED_FIELDS;
  const words = new Uint32Array(fields.length * labels.length);
  const floats = new Float32Array(words.buffer);
  for (let i = 0, offset = 0; i < labels.length; i++, offset += fields.length) {
    const label = labels[i];
    floats[offset] = positionsM[3 * i];
    floats[offset + 1] = positionsM[3 * i + 1];
    floats[offset + 2] = positionsM[3 * i + 2];
    words[offset + 3] = label;
    words[offset + 4] = 3 * label < palette.length ? packColor(palette, label) : packColor(UNLABELED_COLOR, 0);
    if (!map) continue;
    words[offset + 5] = packColor(map.colors, i);
    floats[offset + 6] = map.confidences[i];
  }
  return createPackedCloud(header, fields, words);
}

/** `words` has four 32-bit words per point: `x y z` as floats in meters, and the color as 0x00RRGGBB. */
export function toColoredCloud(header: Header, words: Uint32Array): PointCloud2 {
  return createPackedCloud(header, COLORED_FIELDS, words);
}

function createPackedCloud(header: Header, fields: readonly PointField[], words: Uint32Array): PointCloud2 {
  return {
    header,
    height: 1,
    width: words.length / fields.length,
    fields,
    is_bigendian: false,
    point_step: 4 * fields.length,
    row_step: words.byteLength,
    data: new Uint8Array(words.buffer),
    is_dense: true,
  };
}

/**
 * Reads the fields `x y z` (meters) and `labelField`, of any datatype. Non-finite points are dropped, and a label that
 * is not a uint16, such as -1, becomes `unlabeledId`.
 */
export function fromPointCloud(message: PointCloud2, labelField = 'label', unlabeledId = 0): LabeledCloud {
  const { width, height, point_step, data } = message;
  if (width * height === 0) return { positionsM: new Float32Array(), labels: new Uint16Array() };
  // Many publishers leave row_step unset for a single row.
  const rowStep = height > 1 ? message.row_step : width * point_step;
  if (rowStep < width * point_step || data.length < height * rowStep) {
    throw new UserError(
      `a point cloud's sizes do not agree: ${width} x ${height} points of ${point_step} bytes, ` +
        `row step ${message.row_step}, ${data.length} bytes`,
    );
  }
  const [x, y, z, label] = ['x', 'y', 'z', labelField].map((name) => findField(message, name));
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  const littleEndian = !message.is_bigendian;
  const positionsM = new Float32Array(3 * width * height);
  const labels = new Uint16Array(width * height);
  let count = 0;
  for (let row = 0; row < height; row++) {
    for (let column = 0, offset = row * rowStep; column < width; column++, offset += point_step) {
      const xM = (positionsM[3 * count] = x.read(view, offset + x.offset, littleEndian));
      const yM = (positionsM[3 * count + 1] = y.read(view, offset + y.offset, littleEndian));
      const zM = (positionsM[3 * count + 2] = z.read(view, offset + z.offset, littleEndian));
      const id = label.read(view, offset + label.offset, littleEndian);
      if (Number.isFinite(xM + yM + zM)) labels[count++] = id === (id & 0xffff) ? id : unlabeledId;
    }
  }
  return { positionsM: positionsM.subarray(0, 3 * count), labels: labels.subarray(0, count) };
}

function findField({ fields, point_step }: PointCloud2, name: string): { offset: number; read: ScalarReader } {
  const field = fields.find((candidate) => candidate.name === name);
  if (!field) {
    throw new UserError(`a point cloud has no field ${name}; it has: ${fields.map((other) => other.name).join(' ')}`);
  }
  const { offset, datatype } = field;
  const type = DATATYPES[datatype];
  if (!type || offset + type.bytes > point_step) {
    throw new UserError(
      `a point cloud's field ${name} (datatype ${datatype}, offset ${offset}) is not a number inside a point of ${point_step} bytes`,
    );
  }
  return { offset, read: type.read };
}
