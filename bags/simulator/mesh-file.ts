// Reads a user-provided mesh and prepares it for rendering.
import { stat } from 'node:fs/promises';
import { UserError } from '../../core/runtime/errors.js';
import { computeVertexNormals, type Mesh } from '../../core/geometry/mesh.js';
import { readPly } from '../../core/io/ply.js';
import { findScanFiles, MESH_SUFFIX } from '../datasets/scannet/scan.js';
import { assertVertexCount, findGroundTruthReader } from '../datasets/scannet/ground-truth.js';

const MORTON_CELL_M = 0.2;

export async function readSimulationMesh(path: string): Promise<Mesh> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return readPly(path);
  const scan = await findScanFiles(path);
  const groundTruth = await (await findGroundTruthReader(scan, {}))?.();
  if (!groundTruth) throw new UserError(`${path} contains no labeled mesh (*_vh_clean_2.labels.ply)`);
  const coloredPath = scan.findFile(MESH_SUFFIX);
  if (!coloredPath) return groundTruth;
  const colored = await readPly(coloredPath);
  assertVertexCount(`the annotation of ${path}`, groundTruth.labels.length, colored);
  return { ...groundTruth, colors: colored.colors };
}

/** Computes gray vertex colors from the normals, so that color does not leak the labels. */
function computeNormalShading(mesh: Mesh): Uint8Array {
  const normals = computeVertexNormals(mesh);
  return new Uint8Array(normals.length).map((_, i) => {
    const offset = i - (i % 3);
    return 140 + 35 * normals[offset] + 20 * normals[offset + 1] + 55 * normals[offset + 2];
  });
}

/** Sorts triangles along a Morton curve, so that the rasterizer's triangle batches are compact and more are culled. */
function sortTrianglesByMortonCode({ positionsM, triangles }: Mesh): Uint32Array {
  const keys = new BigUint64Array(triangles.length / 3).map((_, triangle) => {
    let code = 0;
    for (let axis = 0; axis < 3; axis++) {
      const cell = Math.floor(positionsM[3 * triangles[3 * triangle] + axis] / MORTON_CELL_M);
      for (let bit = 0; bit < 10; bit++) code |= ((cell >> bit) & 1) << (3 * bit + axis);
    }
    return (BigInt(code) << 32n) | BigInt(triangle);
  });
  keys.sort();
  return triangles.map((_, i) => triangles[3 * Number(keys[Math.floor(i / 3)] & 0xffffffffn) + (i % 3)]);
}

export function prepareMeshForRendering(mesh: Mesh): Mesh {
  return { ...mesh, triangles: sortTrianglesByMortonCode(mesh), colors: mesh.colors ?? computeNormalShading(mesh) };
}
