import { d, type TgpuRoot } from 'typegpu';
import { computeMeshBounds, type Bounds, type TexturedMesh, type MeshTextures } from '../../core/geometry/mesh.js';
import { drawLayout, vertexLayout } from './rasterizer-shaders.js';

/**
 * Frustum culling operates on runs of this many consecutive triangles, so draw time scales with the visible geometry.
 */
const TRIANGLES_PER_RUN = 128;
/** A mesh is evicted from the device after this many render passes without use. */
const MAX_IDLE_PASSES = 200;
const WHITE_TEXTURE: MeshTextures = { sizePx: 1, texels: new Uint8Array(4).fill(255), coordinates: new Float32Array() };

function packVertices({ positionsM, colors, labels, texturing }: TexturedMesh): Uint32Array {
  const words = new Uint32Array((positionsM.length / 3) * (vertexLayout.stride / 4));
  const floats = new Float32Array(words.buffer);
  for (let i = 0, offset = 0; offset < words.length; i += 3, offset += vertexLayout.stride / 4) {
    for (let axis = 0; axis < 3; axis++) floats[offset + axis] = positionsM[i + axis];
    floats[offset + 3] = texturing?.coordinates[i] ?? 0;
    floats[offset + 4] = texturing?.coordinates[i + 1] ?? 0;
    words[offset + 5] = colors ? colors[i] | (colors[i + 1] << 8) | (colors[i + 2] << 16) : 0xffffff;
    words[offset + 6] = ((texturing?.coordinates[i + 2] ?? 0) << 16) | (labels?.[i / 3] ?? 0);
  }
  return words;
}

function createInitializedBuffer({ device }: TgpuRoot, words: Uint32Array, usage: GPUBufferUsageFlags): GPUBuffer {
  const buffer = device.createBuffer({ size: words.byteLength, usage, mappedAtCreation: true });
  new Uint32Array(buffer.getMappedRange()).set(words);
  buffer.unmap();
  return buffer;
}

function uploadTextures(root: TgpuRoot, { sizePx, texels }: MeshTextures) {
  const size = [sizePx, sizePx, texels.length / (4 * sizePx ** 2)] as const;
  const images = root
    .createTexture({ size, format: 'rgba8unorm', mipLevelCount: Math.log2(sizePx) + 1 })
    .$usage('sampled', 'render');
  images.write(texels);
  if (sizePx > 1) images.generateMipmaps();
  const bindings = root.createBindGroup(drawLayout, {
    images: images.createView(d.texture2dArray(d.f32)),
    filtering: root.createSampler({
      addressModeU: 'repeat',
      addressModeV: 'repeat',
      magFilter: 'linear',
      minFilter: 'linear',
      mipmapFilter: 'nearest',
    }),
  });
  return { images, bindings };
}

function uploadMesh(root: TgpuRoot, mesh: TexturedMesh) {
  const runs: (Bounds & { firstIndex: number; indexCount: number })[] = [];
  for (let firstIndex = 0; firstIndex < mesh.triangles.length; firstIndex += 3 * TRIANGLES_PER_RUN) {
    const triangles = mesh.triangles.subarray(firstIndex, firstIndex + 3 * TRIANGLES_PER_RUN);
    runs.push({ ...computeMeshBounds({ ...mesh, triangles }), firstIndex, indexCount: triangles.length });
  }
  const vertices = createInitializedBuffer(root, packVertices(mesh), GPUBufferUsage.VERTEX);
  return {
    runs,
    vertices,
    indices: createInitializedBuffer(root, mesh.triangles, GPUBufferUsage.INDEX),
    idlePasses: 0,
  };
}

/** Caches the GPU buffers of the meshes in use. Meshes with the same `texels` array share one texture. */
export class GpuMeshCache {
  readonly #meshes = new Map<TexturedMesh, ReturnType<typeof uploadMesh>>();
  readonly #images = new Map<Uint8Array, ReturnType<typeof uploadTextures>>();

  constructor(private readonly root: TgpuRoot) {}

  getOrUpload(mesh: TexturedMesh) {
    const texturing = mesh.texturing ?? WHITE_TEXTURE;
    const images = this.#images.get(texturing.texels) ?? uploadTextures(this.root, texturing);
    const stored = this.#meshes.get(mesh) ?? uploadMesh(this.root, mesh);
    this.#images.set(texturing.texels, images);
    this.#meshes.set(mesh, stored);
    stored.idlePasses = 0;
    return { ...stored, bindings: images.bindings };
  }

  /** Evicts the meshes unused for `maxIdlePasses` passes. Call after submitting each pass. */
  evictIdleMeshes(maxIdlePasses = MAX_IDLE_PASSES): void {
    for (const [mesh, stored] of this.#meshes) {
      if (stored.idlePasses++ < maxIdlePasses) continue;
      stored.vertices.destroy();
      stored.indices.destroy();
      this.#meshes.delete(mesh);
    }
  }

  destroy(): void {
    this.evictIdleMeshes(0);
    for (const { images } of this.#images.values()) images.destroy();
  }
}
