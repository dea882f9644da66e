import { d } from 'typegpu';
import { CommandBatch, createStorageBuffer, uploadBytes } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { compileKernel, uploadValue } from '../../compute/gpu/kernel.js';
import { findClassIdByRole } from '../../core/labels/class-names.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { invertPose, toColumnMajor } from '../../core/geometry/pose.js';
import type { Segmentation } from '../../core/labels/segmentation.js';
import { GpuIntrinsics, toGpuIntrinsics, CameraView, createCameraView } from '../geometry.js';
import { getMapFromCamera, computeViewDistance, type AnchoredPose } from '../pose-graph/pose-graph.js';
import type { ImagePyramid } from '../pyramid/pyramid.js';
import type { ChunkState } from '../surfels/chunk-table.js';
import type { SurfelMap } from '../surfels/surfel-map.js';
import { getSweepWorkgroupCount } from '../surfels/sweep.js';
import { fuseSurfelLabels, LabelFusionParameters, labelLayout } from './label-kernel.js';

/** Cumulative stages of label fusion: latest view only, mean of all views, weighted mean, and CRF regularization. */
export const FUSION_STAGES = ['latest', 'mean', 'weighted', 'smoothed'] as const;
export type FusionStage = (typeof FUSION_STAGES)[number];

/** Cap on the accumulated weight, where an ideal view weighs 1. A few such views can therefore override any label. */
const MAX_WEIGHT = 4;
const UNIFORM_WEIGHT = 0.1;
/** In keyframe spacings (7.5 cm and 5°). The network's errors are strongly correlated between closer views. */
const SAME_VIEW_DISTANCE = 0.3;
const MAX_VIEWPOINTS = 24;
/** Limits the viewpoint count further when segmentations are large. */
const MAX_VIEWPOINT_BYTES = 32e6;

/** A frame's pose and active chunks when its segmentation arrives, which may be after a loop closure. */
export interface LabelFusionTarget {
  readonly anchoredPose: AnchoredPose;
  readonly chunks: readonly ChunkState[];
  readonly suppressPeople: boolean;
}

/** A pose from which labels were fused, with the first segmentation from that pose. */
interface Viewpoint {
  readonly anchoredPose: AnchoredPose;
  readonly candidates: GPUBuffer;
}

export class LabelFuser {
  readonly #labelKernel;
  /** Most recently used first. */
  #viewpoints: Viewpoint[] = [];

  constructor(
    private readonly device: Device,
    private readonly map: SurfelMap,
    private readonly labelSet: LabelSet,
    private readonly stage: FusionStage,
  ) {
    this.#labelKernel = compileKernel(device, labelLayout, fuseSurfelLabels);
  }

  /**
   * Retains a device copy of the current frame's depth. The returned callback fuses a segmentation, if any, and frees
   * the copy.
   */
  retainFrame({ cameras: [camera], levels: [finest] }: ImagePyramid, getTarget: () => LabelFusionTarget) {
    const { device } = this;
    const retained = {
      intrinsics: createStorageBuffer(device, d.sizeOf(GpuIntrinsics)),
      pixels: createStorageBuffer(device, 16 * camera.width * camera.height),
    };
    uploadValue(device, retained.intrinsics, GpuIntrinsics, toGpuIntrinsics(camera));
    const batch = new CommandBatch(device);
    batch.encoder.copyBufferToBuffer(finest.pixels, 0, retained.pixels, 0, retained.pixels.size);
    batch.submit();
    return (segmentation: Segmentation | undefined): void => {
      if (segmentation) this.#fuseSegmentation(retained, getTarget(), segmentation);
      for (const buffer of Object.values(retained)) buffer.destroy();
    };
  }

  /** Frees the cached viewpoints. Call when the map is reset or closed. */
  clearViewpoints(): void {
    for (const { candidates } of this.#viewpoints.splice(0)) candidates.destroy();
  }

  #fuseSegmentation(
    retained: Record<'intrinsics' | 'pixels', GPUBuffer>,
    { anchoredPose, chunks, suppressPeople }: LabelFusionTarget,
    { width, height, data }: Segmentation,
  ): void {
    const { device, map, stage } = this;
    const isWeighted = stage === 'weighted' || stage === 'smoothed';
    const mapFromCamera = getMapFromCamera(anchoredPose);
    const candidates = createStorageBuffer(device, data.byteLength);
    const isSameViewpoint = (other: Viewpoint) =>
      other.anchoredPose.anchor.submapId === anchoredPose.anchor.submapId &&
      other.candidates.size === candidates.size &&
      computeViewDistance(getMapFromCamera(other.anchoredPose), mapFromCamera) < SAME_VIEW_DISTANCE;
    const matchingViewpoint = isWeighted ? this.#viewpoints.find(isSameViewpoint) : undefined;
    const viewpoint = matchingViewpoint ?? { anchoredPose, candidates };

    const uniforms = {
      view: createStorageBuffer(device, d.sizeOf(CameraView)),
      image: createStorageBuffer(device, d.sizeOf(LabelFusionParameters)),
    };
    uploadValue(device, uniforms.view, CameraView, createCameraView(mapFromCamera, true));
    uploadValue(device, uniforms.image, LabelFusionParameters, {
      size: [width, height],
      personId: (suppressPeople && findClassIdByRole(this.labelSet, 'person')) || 0,
      isRepeat: Number(!!matchingViewpoint),
      firstFromMap: new Float32Array(toColumnMajor(invertPose(getMapFromCamera(viewpoint.anchoredPose)))),
      maxWeight: stage === 'latest' ? 0 : MAX_WEIGHT,
      uniformWeight: isWeighted ? 0 : UNIFORM_WEIGHT,
    });
    uploadBytes(device, candidates, data);
    map.applyPendingTransforms(chunks);
    const batch = map.beginBatch();
    const list = map.cullChunks(batch, { ...retained, ...uniforms }, chunks);
    this.#labelKernel(
      batch,
      { ...retained, ...uniforms, ...map.arrays, list, candidates, first: viewpoint.candidates },
      getSweepWorkgroupCount(device),
    );
    batch.submit();

    this.#viewpoints = [viewpoint, ...this.#viewpoints.filter((other) => other !== viewpoint)];
    const maxViewpoints = Math.min(MAX_VIEWPOINTS, Math.ceil(MAX_VIEWPOINT_BYTES / candidates.size));
    for (const oldest of this.#viewpoints.splice(maxViewpoints)) oldest.candidates.destroy();
    for (const buffer of Object.values(uniforms)) buffer.destroy();
    if (matchingViewpoint) candidates.destroy();
  }
}
