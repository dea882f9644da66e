import { isDeepStrictEqual } from 'node:util';
import { awaitDevice, CommandBatch, uploadBytes } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { UserError } from '../../core/runtime/errors.js';
import type { PoseGraph } from '../pose-graph/pose-graph.js';
import { CHUNK_BYTES, SURFEL_ARRAYS, type SurfelMap } from '../surfels/surfel-map.js';
import { CHUNK_ARRAY_BYTES } from '../surfels/surfel.js';
import type { StoredMap } from './map-file.js';

/** Pending uploads hold a staging copy until the device consumes them, so a large map is uploaded in batches. */
const CHUNKS_PER_UPLOAD = 128;

/** Throws a `UserError` if `stored` has more chunks than `map` can hold. */
export function assertMapFits(stored: StoredMap, map: SurfelMap): void {
  if (stored.chunks.length > map.maxChunks) {
    const [requiredMb, availableMb] = [stored.chunks.length, map.maxChunks].map((chunks) =>
      Math.ceil((chunks * CHUNK_BYTES) / 1e6),
    );
    throw new UserError(
      `the map's surfels take ${requiredMb} MB, and --max-memory and this device leave them ${availableMb} MB`,
    );
  }
}

/** Loads `stored` into an empty `graph` and an empty `map`. */
export async function restoreMap(device: Device, stored: StoredMap, graph: PoseGraph, map: SurfelMap): Promise<void> {
  assertMapFits(stored, map);
  for (const { mapFromCamera, images, submapId } of stored.keyframes)
    graph.addKeyframe(mapFromCamera, Promise.resolve(images), submapId);
  for (const edge of stored.edges) graph.addEdge(edge);
  for (const { stampS, anchor, anchorFromCamera } of stored.frames)
    graph.addFrame(stampS, { anchor: graph.keyframes[anchor], anchorFromCamera });
  graph.markLoaded(stored.mainSubmapId);
  graph.isInSourceFrame = stored.isInSourceFrame;

  const ids = stored.chunks.map(({ anchor, appliedMapFromAnchor, positions }) => {
    const chunk = map.chunkTable.allocateChunk(graph.keyframes[anchor])!;
    chunk.count = positions.length / 16;
    if (!isDeepStrictEqual(appliedMapFromAnchor, chunk.appliedMapFromAnchor))
      chunk.appliedMapFromAnchor = appliedMapFromAnchor;
    return chunk.id;
  });
  map.ensureCapacity();
  for (const [index, id] of ids.entries()) {
    for (const name of SURFEL_ARRAYS)
      uploadBytes(device, map.arrays[name], stored.chunks[index][name], id * CHUNK_ARRAY_BYTES);
    if (index % CHUNKS_PER_UPLOAD < CHUNKS_PER_UPLOAD - 1) continue;
    new CommandBatch(device).submit();
    await awaitDevice(device, device.root.device.queue.onSubmittedWorkDone());
  }
  map.modifyChunks(ids);
}
