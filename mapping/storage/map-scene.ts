import type { Device } from '../../compute/gpu/device.js';
import type { MapCloud } from '../../core/geometry/cloud.js';
import type { LabelSet } from '../../core/labels/labels.js';
import type { ReconstructedScene } from '../../core/geometry/scene.js';
import { decompressKeyframeImages } from '../pose-graph/keyframe-images.js';
import { PoseGraph } from '../pose-graph/pose-graph.js';
import { listUnmergedSubmaps } from '../pose-graph/unmerged-submaps.js';
import { InstanceTracker } from '../objects/instance-tracker.js';
import { CloudReader } from '../surfels/cloud-reader.js';
import { CHUNK_BYTES, SurfelMap } from '../surfels/surfel-map.js';
import { readMapFile } from './map-file.js';
import { restoreMap } from './restore.js';

export interface MapScene extends ReconstructedScene {
  readonly labelSet: LabelSet;
  readonly instanceTracker: InstanceTracker;
  /** The submaps that are not merged with the main one, which the scene omits. */
  readonly unmerged: {
    readonly submapCount: number;
    readonly keyframeCount: number;
    /** Each submap's points in its own frame, in the order of `listUnmergedSubmaps`. Empty unless requested. */
    readonly clouds: readonly MapCloud[];
  };
  /** Set if the end of the file is damaged and was ignored. */
  readonly warning?: string;
}

/** Loads the main submap of a saved map: its map-frame points, in the order of its `map.ply`, and its keyframes. */
export async function readMapScene(
  device: Device,
  path: string,
  { readsUnmergedClouds = false } = {},
): Promise<MapScene> {
  const stored = await readMapFile(path);
  const [graph, map] = [new PoseGraph(), new SurfelMap(device, 0, Math.max(stored.chunks.length, 1) * CHUNK_BYTES)];
  await restoreMap(device, stored, graph, map);
  // The chunks are now on the device, so release the host copies before allocating the cloud.
  const { labelSet } = stored;
  stored.chunks.length = 0;
  const keyframes = graph.getKeyframes(graph.mainSubmapId);
  const reader = new CloudReader(device, map);
  const readCloud = (submapId: number) =>
    reader.read(map.chunkTable.getChunks(graph.getKeyframes(submapId)), labelSet.classes.length);
  const cloud = await readCloud(graph.mainSubmapId);
  const clouds: MapCloud[] = [];
  if (readsUnmergedClouds) for (const { id } of listUnmergedSubmaps(graph)) clouds.push(await readCloud(id));
  map.destroy();
  const views = keyframes.map(({ mapFromCamera, images }) => ({
    worldFromCamera: mapFromCamera,
    read: () => images.then(decompressKeyframeImages),
  }));
  const unmerged = {
    submapCount: Math.max(graph.submapIds.length - 1, 0),
    keyframeCount: graph.keyframes.length - keyframes.length,
    clouds,
  };
  return {
    labelSet,
    cloud,
    views,
    instanceTracker: new InstanceTracker(graph, stored.objects),
    unmerged,
    warning: stored.warning,
  };
}
