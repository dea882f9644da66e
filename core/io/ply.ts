import { readFile } from 'node:fs/promises';
import type { MapCloud } from '../geometry/cloud.js';
import type { Mesh } from '../geometry/mesh.js';
import { parsePcd } from './pcd.js';
import {
  assertEndOfPly,
  isVertexIndexList,
  isVertexElement,
  parsePlyHeader,
  readPlyItems,
  PlyScalarType,
  type PlyElement,
  type PlyValueReader,
} from './ply-syntax.js';
import { createReadError } from './text-file.js';

/** The supported contents of a PLY file. */
export interface Ply extends Mesh {
  readonly confidences?: Float32Array;
  /** Each vertex's instance id, renumbered from 1, or 0 for none. */
  readonly instances?: Uint16Array;
}

/** Maximum error from storing a coordinate as float32. It is reached 32 km from the origin. */
const MAX_ROUNDING_ERROR_M = 0.001;

/**
 * Renumbers instance ids consecutively from 1. Input id 0 means no instance, unless the file uses negative ids for
 * that.
 */
function renumberInstances(instanceIds: Float64Array): Uint16Array {
  const minInstanceId = instanceIds.some((instanceId) => instanceId < 0) ? 0 : 1;
  const distinct = Float64Array.from(new Set(instanceIds)).filter((instanceId) => instanceId >= minInstanceId);
  if (distinct.length > 0xffff) throw new Error('it has over 65535 instances');
  const newIdByOldId = new Map([...distinct.sort()].map((instanceId, index) => [instanceId, index + 1]));
  return new Uint16Array(instanceIds.map((instanceId) => newIdByOldId.get(instanceId) ?? 0));
}

/**
 * Converts colors to bytes, inferring the range from the values: floats span 0-1 or 0-255, and uint16 spans 0-255 or
 * 0-65535. Floats slightly above 1 are treated as rounding error.
 */
function convertColorsToBytes(colors: Float32Array, type: PlyScalarType): Uint8Array {
  const isNormalized = type >= PlyScalarType.Float32 && !colors.some((value) => value > 2);
  const is16Bit = type === PlyScalarType.Uint16 && colors.some((value) => value > 255);
  const scale = isNormalized ? 255 : is16Bit ? 1 / 257 : 1;
  const bytes = new Uint8Array(colors.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = Math.min(255, Math.max(0, colors[i] * scale + 0.5));
  return bytes;
}

const createCoordinateRangeError = (vertex: number, coordinateM: number) =>
  new Error(
    `vertex ${vertex} has the coordinate ${coordinateM}, too large for millimeter precision in float32. ` +
      'Use meters, and translate the geometry and its poses to within 30 km of the origin',
  );

function readVertices(values: PlyValueReader, element: PlyElement, unlabeledId: number): Omit<Ply, 'triangles'> {
  const { count, properties } = element;
  const findColumns = (...names: string[]): number[] | undefined => {
    const columns = names.map((propertyName) => properties.findIndex(({ name }) => name === propertyName));
    return columns.includes(-1) ? undefined : columns;
  };
  const position = findColumns('x', 'y', 'z');
  if (!position) throw new Error('its vertices have no x, y and z');
  const normal = findColumns('nx', 'ny', 'nz') ?? findColumns('normal_x', 'normal_y', 'normal_z');
  const color =
    findColumns('red', 'green', 'blue') ??
    findColumns('diffuse_red', 'diffuse_green', 'diffuse_blue') ??
    findColumns('r', 'g', 'b');
  // CloudCompare prefixes the name of each scalar field with `scalar_`.
  const findScalarField = (name: string) => findColumns(name) ?? findColumns(`scalar_${name}`);
  const [label, confidence, instance] = ['label', 'confidence', 'instance'].map(findScalarField);

  const positionsM = new Float32Array(3 * count);
  const normals = new Float32Array(normal ? 3 * count : 0);
  const colors = new Float32Array(color ? 3 * count : 0);
  const labels = new Uint16Array(label ? count : 0);
  const confidences = new Float32Array(confidence ? count : 0);
  const instanceIds = new Float64Array(instance ? count : 0);
  readPlyItems(values, element, (i, scalars) => {
    for (let axis = 0; axis < 3; axis++) {
      const exactM = (positionsM[3 * i + axis] = scalars[position[axis]]);
      if (Math.abs(Math.fround(exactM) - exactM) > MAX_ROUNDING_ERROR_M) throw createCoordinateRangeError(i, exactM);
      if (normal) normals[3 * i + axis] = scalars[normal[axis]];
      if (color) colors[3 * i + axis] = scalars[color[axis]];
    }
    if (confidence) confidences[i] = scalars[confidence[0]];
    if (instance) instanceIds[i] = scalars[instance[0]];
    if (!label) return;
    const id = scalars[label[0]] >= 0 ? scalars[label[0]] : unlabeledId;
    labels[i] = id;
    if (labels[i] !== id) throw new Error(`vertex ${i} has the label ${id}; expected an integer from 0 to 65535`);
  });
  return {
    positionsM,
    normals: normal && normals,
    colors: color && convertColorsToBytes(colors, properties[color[0]].type),
    labels: label && labels,
    confidences: confidence && confidences,
    ...(instance && { instances: renumberInstances(instanceIds) }),
  };
}

/** Reads the faces, and triangulates each polygon as a fan. */
function readFaces(values: PlyValueReader, element: PlyElement, vertexCount: number): Uint32Array {
  if (element.count > 0 && !element.properties.some(isVertexIndexList))
    throw new Error('its faces have no vertex_indices');
  const indices: number[] = [];
  readPlyItems(values, element, (face, _, vertexIndices) => {
    for (const vertexIndex of vertexIndices) {
      if (vertexIndex >>> 0 !== vertexIndex || vertexIndex >= vertexCount)
        throw new Error(`face ${face} uses vertex ${vertexIndex}, which does not exist`);
    }
    for (let i = 2; i < vertexIndices.length; i++)
      indices.push(vertexIndices[0], vertexIndices[i - 1], vertexIndices[i]);
  });
  return new Uint32Array(indices);
}

/**
 * Reads a PLY cloud or mesh in meters, or a PCD cloud if `path` ends in `.pcd`. Negative and NaN labels become
 * `unlabeledId`.
 */
export async function readPly(path: string, unlabeledId = 0): Promise<Ply> {
  try {
    const { elements, values } = (/\.pcd$/i.test(path) ? parsePcd : parsePlyHeader)(await readFile(path));
    const vertexElement = elements.find(isVertexElement);
    let vertices: Omit<Ply, 'triangles'> | undefined;
    let triangles: Uint32Array = new Uint32Array(0);
    for (const element of elements) {
      if (element === vertexElement) vertices = readVertices(values, element, unlabeledId);
      else if (element.name === 'face') triangles = readFaces(values, element, vertexElement?.count ?? 0);
      else readPlyItems(values, element, () => {});
    }
    if (!vertices) throw new Error('it has no vertices');
    assertEndOfPly(values);
    return { ...vertices, triangles };
  } catch (error) {
    throw createReadError(path, error);
  }
}

export function formatPly(
  { positionsM, normals, colors, labels, confidences }: MapCloud,
  instances?: Uint32Array,
): Uint8Array {
  const properties = [
    ...['x', 'y', 'z', 'nx', 'ny', 'nz'].map((name) => `float ${name}`),
    ...['red', 'green', 'blue'].map((name) => `uchar ${name}`),
    'ushort label',
    'float confidence',
    ...(instances ? ['uint instance'] : []),
  ].map((property) => `property ${property}\n`);
  const header = `ply\nformat binary_little_endian 1.0\nelement vertex ${labels.length}\n${properties.join('')}end_header\n`;
  const pointBytes = instances ? 37 : 33;
  const bytes = Buffer.alloc(header.length + pointBytes * labels.length);
  const view = new DataView(bytes.buffer, bytes.byteOffset + bytes.write(header));
  for (let i = 0, offset = 0; i < labels.length; i++, offset += pointBytes) {
    for (let axis = 0; axis < 3; axis++) {
      view.setFloat32(offset + 4 * axis, positionsM[3 * i + axis], true);
      view.setFloat32(offset + 12 + 4 * axis, normals[3 * i + axis], true);
      view.setUint8(offset + 24 + axis, colors[3 * i + axis]);
    }
    view.setUint16(offset + 27, labels[i], true);
    view.setFloat32(offset + 29, confidences[i], true);
    if (instances) view.setUint32(offset + 33, instances[i], true);
  }
  return bytes;
}
