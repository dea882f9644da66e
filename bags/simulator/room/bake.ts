import { vec3 } from 'gl-matrix';
import type { TexturedMesh } from '../../../core/geometry/mesh.js';
import type { Vec3 } from '../../../core/geometry/pose.js';
import { computeDistanceField } from './distance-field.js';
import { computeShading } from './lighting.js';
import type { SceneGeometry, GridMesh } from './shapes.js';
import { generateTextures, TEXTURE_NAMES, TEXTURE_SIZE_PX } from './textures.js';

/**
 * Triangles are emitted in square patches with this many quads per side, so that the rasterizer can cull them together.
 */
const PATCH_QUADS = 8;

function addTriangles(indices: number[], { columns, points }: GridMesh, firstVertex: number): void {
  for (let left = 0; left < columns - 1; left += PATCH_QUADS) {
    for (let row = 0; row < points.length / columns - 1; row++) {
      for (let column = left; column < Math.min(left + PATCH_QUADS, columns - 1); column++) {
        const corner = firstVertex + row * columns + column;
        const opposite = corner + columns + 1;
        indices.push(corner, corner + 1, opposite - 1, opposite, opposite - 1, corner + 1);
      }
    }
  }
}

function computeNormal({ columns, points }: GridMesh, index: number): Vec3 {
  const column = index % columns;
  const right = vec3.subtract(
    [0, 0, 0],
    points[column + 1 < columns ? index + 1 : index],
    points[column > 0 ? index - 1 : index],
  );
  const up = vec3.subtract(
    [0, 0, 0],
    points[index + columns] ?? points[index],
    points[index - columns] ?? points[index],
  );
  return vec3.normalize(right, vec3.cross(right, right, up)) as Vec3;
}

/** Merges a scene into one labeled mesh, with lighting and shadows baked into the vertex colors. */
export function bakeScene({ grids, lights, lightingScale = 1 }: SceneGeometry): TexturedMesh {
  const vertexCount = grids.reduce((sum, { points }) => sum + points.length, 0);
  const positionsM = new Float32Array(3 * vertexCount);
  const coordinates = new Float32Array(3 * vertexCount);
  const labels = new Uint16Array(vertexCount);
  const opaque: number[] = [];
  const emissive: number[] = [];
  let vertex = 0;
  for (const grid of grids) {
    addTriangles(grid.material.isEmissive ? emissive : opaque, grid, vertex);
    const textureIndex = TEXTURE_NAMES.indexOf(grid.material.texture);
    grid.points.forEach((point, index) => {
      positionsM.set(point, 3 * vertex);
      coordinates.set(grid.uvs[index], 3 * vertex);
      coordinates[3 * vertex + 2] = textureIndex;
      labels[vertex++] = grid.label;
    });
  }

  // Lighting is computed in a copy of the scene that is `lightingScale` times smaller, with the same irradiance.
  const divideVector = (vector: Vec3, divisor: number) => vector.map((value) => value / divisor) as Vec3;
  const scaledLights = lights.map(({ position, power, radiusM }) => ({
    position: divideVector(position, lightingScale),
    power: divideVector(power, lightingScale ** 2),
    radiusM: radiusM / lightingScale,
  }));
  const distanceField = computeDistanceField({
    positionsM: positionsM.map((value) => value / lightingScale),
    triangles: new Uint32Array(opaque),
  });
  const colors = new Uint8Array(3 * vertexCount);
  let colorOffset = 0;
  for (const grid of grids) {
    const { tint, isEmissive } = grid.material;
    grid.points.forEach((point, index) => {
      const intensity = isEmissive
        ? [1, 1, 1]
        : computeShading(divideVector(point, lightingScale), computeNormal(grid, index), scaledLights, distanceField);
      for (let channel = 0; channel < 3; channel++)
        colors[colorOffset++] = Math.min(255, tint[channel] * intensity[channel] + 0.5);
    });
  }
  const texturing = { sizePx: TEXTURE_SIZE_PX, texels: generateTextures(), coordinates };
  return { positionsM, triangles: new Uint32Array(emissive.concat(opaque)), colors, labels, texturing };
}
