import { concatenateClouds, voxelDownsample } from '../compute/spatial/cloud-operations.js';
import type { MapCloud } from '../core/geometry/cloud.js';
import { convertDepthToMeters } from '../core/geometry/frame.js';
import { decodeScalarImage } from '../core/io/images.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { DetectedObject } from './objects/instance-tracker.js';
import { findInstances, OBJECT_VOXEL_M } from './objects/instances.js';
import { GRID_VOXEL_M, OccupancyGridBuilder, type OccupancyGridMap } from './occupancy/grid.js';
import type { KeyframeUpdate } from './occupancy/keyframe-delta-reader.js';
import type { GridSettings } from './occupancy/settings.js';
import { sampleDepthPoints, type KeyframeRays } from './occupancy/ray-clearing.js';
import type { PartChanges } from './map-delta-reader.js';

/** Builds the occupancy grid and the object instances from a voxel-downsampled copy of the map. Runs in a worker. */
export class GridAndObjectBuilder {
  readonly #parts = new Map<number, { fine: MapCloud; coarse?: MapCloud }>();
  readonly #keyframeRaysById = new Map<number, KeyframeRays>();
  readonly #gridBuilder = new OccupancyGridBuilder();

  /** Clears the copy. Call when the map is reset or replaced. */
  clear(): void {
    this.#parts.clear();
    this.#keyframeRaysById.clear();
  }

  async update(changes: PartChanges, keyframeUpdates: readonly KeyframeUpdate[]): Promise<void> {
    for (const [part, cloud] of changes) this.#parts.set(part, { fine: voxelDownsample(cloud, GRID_VOXEL_M) });
    for (const { id, mapFromCamera, images } of keyframeUpdates) {
      const pointsM = images
        ? sampleDepthPoints(images.camera, convertDepthToMeters(await decodeScalarImage(images.depthPng), 1000))
        : this.#keyframeRaysById.get(id)!.pointsM;
      this.#keyframeRaysById.set(id, { mapFromCamera, pointsM });
    }
  }

  buildGrid(keyframeIds: readonly number[], labelSet: LabelSet, settings: GridSettings): OccupancyGridMap | undefined {
    const clouds = [...this.#parts.values()].map(({ fine }) => fine);
    const keyframeRaysList = keyframeIds.flatMap((id) => this.#keyframeRaysById.get(id) ?? []);
    return this.#gridBuilder.build(clouds, keyframeRaysList, labelSet, settings);
  }

  findObjects(labelSet: LabelSet): DetectedObject[] {
    const clouds = [...this.#parts.values()].map(
      (part) => (part.coarse ??= voxelDownsample(part.fine, OBJECT_VOXEL_M)),
    );
    const { instances } = findInstances(concatenateClouds(clouds), labelSet);
    return instances.map(({ label, confidence, box }) => ({ label, confidence, box }));
  }
}
