import type { Vec3 } from './pose.js';

/** An indexed triangle mesh with packed vertex arrays. It is a point cloud if `triangles` is empty. */
export interface Mesh {
  readonly positionsM: Float32Array;
  /** Three vertex indices per triangle, counterclockwise from the front. */
  readonly triangles: Uint32Array;
  readonly normals?: Float32Array;
  /** Red, green, blue. */
  readonly colors?: Uint8Array;
  /** Class ids; 0 is unlabeled. */
  readonly labels?: Uint16Array;
}

/** An array of square, repeating textures that multiply a mesh's vertex colors. */
export interface MeshTextures {
  /** A power of two. */
  readonly sizePx: number;
  /** Red, green, blue and a padding byte per texel, with the textures concatenated. */
  readonly texels: Uint8Array;
  /** Per vertex: u, v and the texture index. */
  readonly coordinates: Float32Array;
}

export interface TexturedMesh extends Mesh {
  readonly texturing?: MeshTextures;
}

export interface Bounds {
  readonly min: Vec3;
  readonly max: Vec3;
}

/** Returns the axis-aligned bounding box, in meters, of the vertices that `triangles` references. */
export function computeMeshBounds({ positionsM, triangles }: Mesh): Bounds {
  const min: Vec3 = [Infinity, Infinity, Infinity];
  const max: Vec3 = [-Infinity, -Infinity, -Infinity];
  for (let i = 0; i < triangles.length; i++) {
    for (let axis = 0; axis < 3; axis++) {
      min[axis] = Math.min(min[axis], positionsM[3 * triangles[i] + axis]);
      max[axis] = Math.max(max[axis], positionsM[3 * triangles[i] + axis]);
    }
  }
  return { min, max };
}

/** Returns area-weighted unit vertex normals. A vertex in no triangle gets +z. */
export function computeVertexNormals({ positionsM, triangles }: Mesh): Float32Array {
  const normals = new Float32Array(positionsM.length);
  for (let i = 0; i < triangles.length; i += 3) {
    const getEdgeComponent = (corner: number, axis: number) =>
      positionsM[3 * triangles[i + corner] + (axis % 3)] - positionsM[3 * triangles[i] + (axis % 3)];
    for (let axis = 0; axis < 3; axis++) {
      const cross =
        getEdgeComponent(1, axis + 1) * getEdgeComponent(2, axis + 2) -
        getEdgeComponent(1, axis + 2) * getEdgeComponent(2, axis + 1);
      for (let corner = 0; corner < 3; corner++) normals[3 * triangles[i + corner] + axis] += cross;
    }
  }
  for (let i = 0; i < normals.length; i += 3) {
    const length = Math.hypot(normals[i], normals[i + 1], normals[i + 2]);
    for (let axis = 0; axis < 3; axis++) normals[i + axis] = length > 0 ? normals[i + axis] / length : +(axis === 2);
  }
  return normals;
}
