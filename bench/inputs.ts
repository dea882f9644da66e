// Generated benchmark inputs. Delete `bench-inputs` in the cache directory to regenerate them.
import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getCachePath } from '../core/runtime/cache.js';
import type { LabelSet } from '../core/labels/labels.js';
import { composePoses, IDENTITY, type Pose } from '../core/geometry/pose.js';
import { createSeededRandom } from '../core/runtime/random.js';
import { encodeRecord, MAGIC, readMapFile, type StoredMap } from '../mapping/storage/map-file.js';
import {
  serializeChunk,
  serializeCommit,
  serializeFrames,
  serializeHeader,
  serializeKeyframeImages,
} from '../mapping/storage/map-serializer.js';
import { OnnxGraphBuilder } from '../networks/onnx/graph.js';
import type { BenchContext } from './context.js';
import type { ScaleFactor } from './scaling.js';

export const ROOM_SPACING_M = 7;
/** Room count by input size. The large input has 11, to exceed 5 million surfels. */
export const ROOM_COUNTS: Record<ScaleFactor, number> = { 1: 1, 10: 11 };
const NYU40_CLASS_COUNT = 40;

/**
 * Returns the cache directory `name`. If it is missing, `populate` populates a staging directory, which is then renamed.
 */
export async function getCachedDirectory(
  name: string,
  populate: (directory: string) => Promise<unknown>,
): Promise<string> {
  const directory = getCachePath('bench-inputs', name);
  if (existsSync(directory)) return directory;
  const stagingDirectory = `${directory}.partial`;
  await rm(stagingDirectory, { recursive: true, force: true });
  await mkdir(stagingDirectory, { recursive: true });
  await populate(stagingDirectory);
  await rename(stagingDirectory, directory);
  return directory;
}

export function createSyntheticLabelSet(classCount: number): LabelSet {
  const classes = Array.from({ length: classCount }, (_, index) => ({
    id: index + 1,
    name: ['wall', 'floor'][index] ?? `thing ${index + 1}`,
    color: [(67 * index) % 256, (131 * index) % 256, (29 * index) % 256] as const,
  }));
  return { name: `${classCount} classes`, classes };
}

/** Returns a model directory with negligible inference cost: one 1 x 1 convolution from RGB to `classCount` class logits. */
export function getColorModelDirectory(classCount: number): Promise<string> {
  return getCachedDirectory(`model-${classCount}`, async (directory) => {
    const [graph, random] = [new OnnxGraphBuilder(), createSeededRandom(1)];
    const weights = Float32Array.from({ length: 3 * classCount }, () => 20 * random() - 10);
    graph.addOutput(
      'logits',
      graph.addOp('Conv', [graph.addInput('rgb'), graph.addConstant(weights, [classCount, 3, 1, 1])]),
    );
    const { name, classes } = createSyntheticLabelSet(classCount);
    const input = { width: 160, height: 120, mean: 0.5, std: 0.25 };
    const manifest = { version: 1, name, licence: 'CC0', input, classes: classes.map(({ name }) => name) };
    await writeFile(join(directory, 'model.onnx'), graph.encode());
    await writeFile(join(directory, 'model.json'), JSON.stringify(manifest));
  });
}

export async function writeStoredMap(path: string, map: StoredMap): Promise<void> {
  const records = [
    serializeHeader(map.labelSet, map.mapFromSource),
    ...map.keyframes.map(({ images }, id) => serializeKeyframeImages(id, images)),
    ...map.chunks.map((chunk, id) => serializeChunk({ ...chunk, id })),
    serializeFrames(map.frames),
    serializeCommit({ ...map, chunkIds: [...map.chunks.keys()] }),
  ];
  await writeFile(path, [MAGIC, ...records.map(encodeRecord)]);
}

/** Returns the run directory of the generated room, mapped with ground-truth poses (about 500,000 surfels). */
export function getRoomRunDirectory(context: BenchContext): Promise<string> {
  const options = '--poses given --stride 10 --every 3 --rate max --no-foxglove'.split(' ');
  return getCachedDirectory('room', (directory) => context.runSemfuse('run', ...options, '--out', directory));
}

/** Returns the pose of room copy `copyIndex` in the floor frame, on a grid of 4 columns spaced by `ROOM_SPACING_M`. */
export const getFloorFromRoom = (copyIndex: number): Pose => ({
  ...IDENTITY,
  translation: [ROOM_SPACING_M * (copyIndex % 4), ROOM_SPACING_M * Math.floor(copyIndex / 4), 0],
});

/** Offsets the class ids above 2 (wall and floor are kept) by `copyIndex`, so that a few rooms cover all `classCount` classes. */
function offsetClassIds(labels: Uint8Array, copyIndex: number, classCount: number): Uint8Array {
  const packedLabels = new Uint32Array(new Uint8Array(labels).buffer);
  const shifted = packedLabels.map((packedLabel) => {
    const id = packedLabel >>> 16;
    return id > 2
      ? ((3 + ((id - 3 + NYU40_CLASS_COUNT * copyIndex) % (classCount - 2))) << 16) | (packedLabel & 0xffff)
      : packedLabel;
  });
  return new Uint8Array(shifted.buffer);
}

/** Returns the path of a map file with `roomCount` copies of the room and its keyframes, labeled with 150 classes. */
export async function getFloorMapPath(context: BenchContext, roomCount: number): Promise<string> {
  const directory = await getCachedDirectory(`floor-${roomCount}`, async (directory) => {
    const roomMap = await readMapFile(join(await getRoomRunDirectory(context), 'map.semfuse'));
    const labelSet = createSyntheticLabelSet(150);
    const replicateItems = <Item>(
      items: readonly Item[],
      transformItem: (item: Item, keyframeOffset: number, copyIndex: number) => Item,
    ) =>
      Array.from({ length: roomCount }, (_, copyIndex) =>
        items.map((item) => transformItem(item, copyIndex * roomMap.keyframes.length, copyIndex)),
      ).flat();
    await writeStoredMap(join(directory, 'map.semfuse'), {
      ...roomMap,
      labelSet,
      // Loading transforms each chunk from its stored anchor pose to the current pose of its anchor keyframe.
      keyframes: replicateItems(roomMap.keyframes, (keyframe, _, copyIndex) => ({
        ...keyframe,
        mapFromCamera: composePoses(getFloorFromRoom(copyIndex), keyframe.mapFromCamera),
      })),
      edges: replicateItems(roomMap.edges, (edge, keyframeOffset) => ({
        ...edge,
        from: keyframeOffset + edge.from,
        to: keyframeOffset + edge.to,
      })),
      frames: replicateItems(roomMap.frames, (frame, keyframeOffset) => ({
        ...frame,
        anchor: keyframeOffset + frame.anchor,
      })),
      chunks: replicateItems(roomMap.chunks, (chunk, keyframeOffset, copyIndex) => ({
        ...chunk,
        anchor: keyframeOffset + chunk.anchor,
        labels: offsetClassIds(chunk.labels, copyIndex, labelSet.classes.length),
      })),
    });
  });
  return join(directory, 'map.semfuse');
}
