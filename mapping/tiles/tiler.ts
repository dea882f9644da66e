import { VoxelHashGrid } from '../../compute/spatial/voxel-hash-grid.js';
import { concatenateClouds, selectPoints, voxelDownsample } from '../../compute/spatial/cloud-operations.js';
import type { MapCloud } from '../../core/geometry/cloud.js';
import type { Vec3 } from '../../core/geometry/pose.js';
import type { PartChanges } from '../map-delta-reader.js';

const FINEST_VOXEL_M = 0.02;
/**
 * The voxel size grows to keep the point count below this, which bounds tile size and a late subscriber's initial
 * transfer.
 */
const MAX_POINTS = 300_000;
const MAX_LEVEL = 16;
/** A tile consists of vertical columns of this width in voxels, in a pattern that repeats over the xy plane. */
const COLUMN_VOXELS = 32;
const TILES_PER_SIDE = 8;
/** Points with a lower normal z are excluded, so that the ceiling does not occlude the room from above. */
const MIN_NORMAL_Z = -0.6;
/**
 * Weight of the class color in a labeled point's color. The remainder is the camera color, which shows shape and
 * texture.
 */
const LABEL_COLOR_WEIGHT = 0.75;
/** Changed-voxel count at which a tile's priority saturates. Smaller changes may be sensor noise. */
const SIGNIFICANT_CHANGE_VOXELS = 200;
/** Minimum interval between encodings of one tile. */
const MIN_ENCODE_INTERVAL_MS = 300;

export interface TileRequest {
  /** RGB colors by class id. If omitted, the camera colors are used. */
  readonly palette?: Uint8Array;
  readonly cameraM: Vec3;
  /** Tiles are returned until their total size reaches this limit. */
  readonly maxBytes: number;
}

/** Four words per point (x, y, z, color), and the sorted hashes of each point's voxel and appearance. */
interface EncodedTile {
  readonly words: Uint32Array;
  readonly pointHashes: Uint32Array;
}

interface Tile {
  readonly cloudsByPart: Map<number, MapCloud>;
  sentHashes: Uint32Array;
  isStale: boolean;
  encodedMs: number;
  pending?: EncodedTile & { changedCount: number; sinceMs: number };
}

/** Returns the size of the symmetric difference of two sorted lists. */
function countDifferences(a: Uint32Array, b: Uint32Array): number {
  let commonCount = 0;
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    const order = a[i] - b[j];
    if (order === 0) commonCount++;
    if (order <= 0) i++;
    if (order >= 0) j++;
  }
  return a.length + b.length - 2 * commonCount;
}

/**
 * `x` and `y` are in column widths. Each repetition of the pattern is offset, so that a corridor also uses every tile.
 */
function getTileIndex(x: number, y: number): number {
  const [column, row] = [Math.floor(x) + TILES_PER_SIDE / 2, Math.floor(y) + TILES_PER_SIDE / 2];
  const tileX = (column + 3 * Math.floor(row / TILES_PER_SIDE)) & (TILES_PER_SIDE - 1);
  const tileY = (row + 3 * Math.floor(column / TILES_PER_SIDE)) & (TILES_PER_SIDE - 1);
  return tileX + TILES_PER_SIDE * tileY;
}

function encodeTile(points: MapCloud, voxelM: number, palette: Uint8Array | undefined): EncodedTile {
  const grid = new VoxelHashGrid(points.positionsM, voxelM);
  const { positionsM, colors, labels } = voxelDownsample(points, voxelM, grid);
  const [words, pointHashes] = [new Uint32Array(4 * grid.count), new Uint32Array(grid.count)];
  const floats = new Float32Array(words.buffer);
  for (let point = 0; point < grid.count; point++) {
    const label = palette ? labels[point] : 0;
    let [color, hash] = [0, 0];
    for (let axis = 0; axis < 3; axis++) {
      const cameraColor = colors[3 * point + axis];
      floats[4 * point + axis] = positionsM[3 * point + axis];
      color =
        (color << 8) |
        (label ? cameraColor + LABEL_COLOR_WEIGHT * (palette![3 * label + axis] - cameraColor) : cameraColor);
      hash = Math.imul(hash ^ (hash >>> 15), 0x9e3779b1) + grid.coordinates[3 * point + axis];
    }
    words[4 * point + 3] = color;
    pointHashes[point] = Math.imul(hash ^ (hash >>> 15), 0x85ebca77) + (label || color & 0xc0c0c0);
  }
  return { words, pointHashes: pointHashes.sort() };
}

/** Splits a voxel-downsampled copy of the map into tiles, and prioritizes them for sending. */
export class MapTiler {
  readonly #tiles = Array.from({ length: TILES_PER_SIDE ** 2 }, (): Tile => ({
    cloudsByPart: new Map(),
    sentHashes: new Uint32Array(),
    isStale: false,
    encodedMs: -Infinity,
  }));
  /** Downsampling level. Each level halves the point count of a surface. */
  #level = 0;
  #isLabeled = true;

  update(changes: PartChanges): void {
    for (const [part, cloud] of changes) this.#storePart(part, cloud);
    while (this.#pointCount > MAX_POINTS && this.#level < MAX_LEVEL) {
      this.#level++;
      const parts = new Set(this.#tiles.flatMap(({ cloudsByPart }) => [...cloudsByPart.keys()]));
      for (const part of parts)
        this.#storePart(
          part,
          concatenateClouds(this.#tiles.flatMap(({ cloudsByPart }) => cloudsByPart.get(part) ?? [])),
        );
    }
    // Restore the finest level after a map reset. Existing parts keep their resolution until they change.
    if (this.#pointCount < MAX_POINTS / 16) this.#level = 0;
  }

  /**
   * Returns encoded tiles by index. Priority increases with the changed-voxel count, waiting time and proximity to the
   * camera.
   */
  takeTiles({ palette, cameraM, maxBytes }: TileRequest, nowMs = performance.now()): Map<number, Uint32Array> {
    if (this.#isLabeled !== !!palette) for (const tile of this.#tiles) tile.isStale = true;
    this.#isLabeled = !!palette;
    const priorities = this.#tiles.map((tile) => {
      if (tile.isStale && (maxBytes === Infinity || nowMs >= tile.encodedMs + MIN_ENCODE_INTERVAL_MS))
        this.#reencodeTile(tile, palette, nowMs);
      if (!tile.pending) return 0;
      const { words, changedCount, sinceMs } = tile.pending;
      const floats = new Float32Array(words.buffer);
      let nearestM2 = words.length > 0 ? Infinity : 0;
      for (let offset = 0; offset < floats.length; offset += 256)
        nearestM2 = Math.min(nearestM2, (floats[offset] - cameraM[0]) ** 2 + (floats[offset + 1] - cameraM[1]) ** 2);
      return (
        (Math.min(changedCount, SIGNIFICANT_CHANGE_VOXELS) * (nowMs - sinceMs + MIN_ENCODE_INTERVAL_MS)) /
        (4 + Math.min(nearestM2, 400))
      );
    });
    const selected = new Map<number, Uint32Array>();
    for (const index of [...priorities.keys()].sort((a, b) => priorities[b] - priorities[a])) {
      const tile = this.#tiles[index];
      if (!tile.pending || maxBytes <= 0) break;
      selected.set(index, tile.pending.words);
      maxBytes -= tile.pending.words.byteLength;
      tile.sentHashes = tile.pending.pointHashes;
      tile.pending = undefined;
    }
    return selected;
  }

  /** Whether every tile's current contents have been returned by `takeTiles`. */
  isDrained(): boolean {
    return this.#tiles.every(({ isStale, pending }) => !isStale && !pending);
  }

  get #pointCount(): number {
    return this.#tiles
      .flatMap(({ cloudsByPart }) => [...cloudsByPart.values()])
      .reduce((sum, { labels }) => sum + labels.length, 0);
  }

  get #voxelM(): number {
    return FINEST_VOXEL_M * Math.SQRT2 ** this.#level;
  }

  #reencodeTile(tile: Tile, palette: Uint8Array | undefined, nowMs: number): void {
    const encoded = encodeTile(concatenateClouds([...tile.cloudsByPart.values()]), this.#voxelM, palette);
    const changedCount = countDifferences(encoded.pointHashes, tile.sentHashes);
    tile.pending = changedCount > 0 ? { ...encoded, changedCount, sinceMs: tile.pending?.sinceMs ?? nowMs } : undefined;
    tile.isStale = false;
    tile.encodedMs = nowMs;
  }

  #storePart(part: number, surfels: MapCloud): void {
    const cloud = voxelDownsample(surfels, this.#voxelM);
    const columnM = COLUMN_VOXELS * this.#voxelM;
    const members = this.#tiles.map((): number[] => []);
    for (let point = 0; point < cloud.labels.length; point++) {
      if (cloud.normals[3 * point + 2] < MIN_NORMAL_Z) continue;
      members[getTileIndex(cloud.positionsM[3 * point] / columnM, cloud.positionsM[3 * point + 1] / columnM)].push(
        point,
      );
    }
    this.#tiles.forEach((tile, index) => {
      if (members[index].length > 0) tile.cloudsByPart.set(part, selectPoints(cloud, members[index]));
      if (members[index].length > 0 || tile.cloudsByPart.delete(part)) tile.isStale = true;
    });
  }
}
