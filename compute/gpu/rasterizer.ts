import { mat4 } from 'gl-matrix';
import type { TgpuBindGroup, TgpuBuffer, TgpuRenderPipeline, TgpuRoot } from 'typegpu';
import type { Camera } from '../../core/geometry/camera.js';
import type { DepthImage, LabelImage } from '../../core/geometry/frame.js';
import type { Bounds, TexturedMesh } from '../../core/geometry/mesh.js';
import {
  composePoses,
  IDENTITY,
  invertPose,
  rotateVector,
  toColumnMajor,
  type Pose,
  type Vec3,
} from '../../core/geometry/pose.js';
import type { Device } from './device.js';
import { GpuMeshCache } from './rasterizer-mesh.js';
import {
  writeLabelFragment,
  NEAR_PLANE_M,
  Projection,
  projectionLayout,
  projectVertex,
  shadeFragment,
  vertexLayout,
} from './rasterizer-shaders.js';
import { createRenderTarget, RenderTargetReader, type RenderTarget } from './render-target.js';

export interface RasterizerOptions {
  /** Enables back-face culling, which is faster and is correct for closed meshes but not for scans. */
  readonly cullBackFaces?: boolean;
}

/** A mesh to draw, with its pose. */
export interface MeshInstance {
  readonly mesh: TexturedMesh;
  readonly worldFromMesh?: Pose;
  /** Additional culling planes through the camera center, as inward normals in the world frame. */
  readonly cullingPlanes?: readonly Vec3[];
}

/** The mesh instances and the camera pose of one rendered image. */
export interface RenderView {
  readonly parts: readonly MeshInstance[];
  readonly worldFromCamera: Pose;
  /**
   * For a rolling shutter, the pose at the last row's readout. `worldFromCamera` is then the pose at the middle row's.
   */
  readonly worldFromLastRow?: Pose;
}

/** Frustum margin as a fraction of the image size, to cover rolling-shutter skew. */
const VIEW_MARGIN = 0.03;

/**
 * Returns the column-major projection matrix. Clip space spans the outer pixel edges, 0.5 px beyond the pixel centers.
 */
function computeClipFromCamera({ width, height, fx, fy, cx, cy }: Camera): number[] {
  return [
    [(2 * fx) / width, 0, 0, 0],
    [0, (-2 * fy) / height, 0, 0],
    [(2 * cx + 1) / width - 1, 1 - (2 * cy + 1) / height, 0, 1],
    [0, 0, NEAR_PLANE_M, 0],
  ].flat();
}

/** Returns the inward normals, in the world frame, of the four side planes of the camera's frustum. */
export function computeFrustumPlanes({ width, height, fx, fy, cx, cy }: Camera, worldFromCamera: Pose): Vec3[] {
  const planeNormals: Vec3[] = [
    [fx, 0, cx + VIEW_MARGIN * width],
    [-fx, 0, (1 + VIEW_MARGIN) * width - cx],
    [0, fy, cy + VIEW_MARGIN * height],
    [0, -fy, (1 + VIEW_MARGIN) * height - cy],
  ];
  return planeNormals.map((normal) => rotateVector(worldFromCamera, normal));
}

/** Conservative frustum test: false if the box is entirely outside one of the planes through `cameraPosition`. */
export function intersectsFrustum({ min, max }: Bounds, cameraPosition: Vec3, planeNormals: readonly Vec3[]): boolean {
  for (const normal of planeNormals) {
    let maxSignedDistance = 0;
    for (let axis = 0; axis < 3; axis++)
      maxSignedDistance += normal[axis] * ((normal[axis] > 0 ? max : min)[axis] - cameraPosition[axis]);
    if (maxSignedDistance < 0) return false;
  }
  return true;
}

/** Renders meshes with a pinhole camera. There is no lighting other than that baked into the vertex colors. */
export class Rasterizer {
  /** Black where there is no surface. */
  readonly color: RenderTarget;
  /** `NEAR_PLANE_M / z`, or 0 where there is no surface. */
  readonly inverseDepth: RenderTarget;
  readonly #labels: RenderTarget;
  readonly #groundTruthReader: RenderTargetReader;
  readonly #root: TgpuRoot;
  readonly #meshes: GpuMeshCache;
  /** One projection uniform per mesh instance of a view. */
  readonly #projections: { buffer: TgpuBuffer<typeof Projection>; bindings: TgpuBindGroup }[] = [];
  readonly #colorPipeline: TgpuRenderPipeline;
  readonly #labelPipeline: TgpuRenderPipeline;

  constructor(
    device: Device,
    readonly camera: Camera,
    { cullBackFaces = false }: RasterizerOptions = {},
  ) {
    const { root } = device;
    this.#root = root;
    this.#meshes = new GpuMeshCache(root);
    this.color = createRenderTarget(device, camera, 'rgba8unorm');
    this.inverseDepth = createRenderTarget(device, camera, 'depth32float');
    this.#labels = createRenderTarget(device, camera, 'r16uint');
    this.#groundTruthReader = new RenderTargetReader(device, [this.inverseDepth, this.#labels]);
    const commonOptions = {
      attribs: vertexLayout.attrib,
      vertex: projectVertex,
      primitive: { cullMode: cullBackFaces ? 'back' : 'none' },
      depthStencil: { format: 'depth32float', depthWriteEnabled: true, depthCompare: 'greater' },
    } as const;
    this.#colorPipeline = root.createRenderPipeline({
      ...commonOptions,
      fragment: shadeFragment,
      targets: { format: 'rgba8unorm' },
    });
    this.#labelPipeline = root.createRenderPipeline({
      ...commonOptions,
      fragment: writeLabelFragment,
      targets: { format: 'r16uint' },
    });
  }

  /** Submits a pass that renders `color` and `inverseDepth`, for further passes or a `RenderTargetReader`. */
  draw(view: RenderView): void {
    this.#submit(view, this.color);
  }

  /** Renders noise-free depth in meters and labels. A triangle has its first vertex's label. Calls may overlap. */
  async renderGroundTruth(view: RenderView): Promise<{ depth: DepthImage; labels: LabelImage }> {
    this.#submit(view, this.#labels);
    const [inverseDepth, labels] = await this.#groundTruthReader.read();
    const depthsM = new Float32Array(inverseDepth.data);
    for (let i = 0; i < depthsM.length; i++) depthsM[i] = depthsM[i] > 0 ? NEAR_PLANE_M / depthsM[i] : NaN;
    return { depth: { ...inverseDepth, data: depthsM }, labels: { ...labels, data: new Uint16Array(labels.data) } };
  }

  destroy(): void {
    for (const { texture } of [this.color, this.inverseDepth, this.#labels]) texture.destroy();
    for (const { buffer } of this.#projections) buffer.destroy();
    this.#groundTruthReader.destroy();
    this.#meshes.destroy();
  }

  #bindProjection(slot: number, camerasFromMesh: Pose[]): TgpuBindGroup {
    if (slot === this.#projections.length) {
      const buffer = this.#root.createBuffer(Projection).$usage('uniform');
      this.#projections.push({
        buffer,
        bindings: this.#root.createBindGroup(projectionLayout, { projection: buffer }),
      });
    }
    const matrices = camerasFromMesh.flatMap(
      (pose) =>
        mat4.multiply(new Array<number>(16), computeClipFromCamera(this.camera), toColumnMajor(pose)) as number[],
    );
    this.#projections[slot].buffer.write(new Float32Array(matrices).buffer);
    return this.#projections[slot].bindings;
  }

  #submit({ parts, worldFromCamera, worldFromLastRow = worldFromCamera }: RenderView, target: RenderTarget): void {
    const encoder = this.#root.device.createCommandEncoder();
    const pass = encoder.beginRenderPass({
      colorAttachments: [{ view: target.view, loadOp: 'clear', storeOp: 'store' }],
      depthStencilAttachment: {
        view: this.inverseDepth.view,
        depthClearValue: 0,
        depthLoadOp: 'clear',
        depthStoreOp: 'store',
      },
    });
    const frustumPlanes = computeFrustumPlanes(this.camera, worldFromCamera);
    parts.forEach(({ mesh, worldFromMesh = IDENTITY, cullingPlanes = [] }, slot) => {
      const { runs, vertices, indices, bindings } = this.#meshes.getOrUpload(mesh);
      const meshFromWorld = invertPose(worldFromMesh);
      const cameras = [worldFromCamera, worldFromLastRow].map((pose) => composePoses(meshFromWorld, pose));
      const planeNormals = [...cullingPlanes, ...frustumPlanes].map((normal) => rotateVector(meshFromWorld, normal));
      const isVisible = runs.map((run) => intersectsFrustum(run, cameras[0].translation, planeNormals));
      const pipeline = (target === this.color ? this.#colorPipeline : this.#labelPipeline)
        .with(this.#bindProjection(slot, cameras.map(invertPose)))
        .with(bindings)
        .with(vertexLayout, vertices)
        .withIndexBuffer(indices, 'uint32')
        .with(pass);
      let pendingIndexCount = 0;
      runs.forEach(({ firstIndex, indexCount }, run) => {
        if (!isVisible[run]) return;
        pendingIndexCount += indexCount;
        if (isVisible[run + 1]) return;
        pipeline.drawIndexed(pendingIndexCount, 1, firstIndex + indexCount - pendingIndexCount);
        pendingIndexCount = 0;
      });
    });
    pass.end();
    this.#root.device.queue.submit([encoder.finish()]);
    this.#meshes.evictIdleMeshes();
  }
}
