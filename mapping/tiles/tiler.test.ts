import assert from 'node:assert/strict';
import { LABEL_SETS, createLabelPalette } from '../../core/labels/labels.js';
import { sampleBoxPoints, createCloud } from '../shapes.fixture.js';
import { MapTiler } from './tiler.js';

const UNLIMITED_REQUEST = { palette: createLabelPalette(LABEL_SETS.nyu40), cameraM: [0, 0, 0], maxBytes: Infinity };
const createPlane = (x, side, label = 0, z = 0.01) =>
  sampleBoxPoints([x + 0.01, 0.01, z], [side, side, 0], label, { color: [10, 20, 30] });
const countPoints = (tiles) => [...tiles.values()].reduce((count, words) => count + words.length / 4, 0);

describe('MapTiler', () => {
  it('resends only visibly changed tiles, and empties the tiles of deleted parts', () => {
    const tiler = new MapTiler();
    const updatePart = (part, ...shapes) => (
      tiler.update(new Map([[part, createCloud(...shapes)]])),
      tiler.takeTiles(UNLIMITED_REQUEST)
    );
    assert.equal(countPoints(updatePart(0, createPlane(0, 4))), 201 ** 2);
    assert.equal(updatePart(0, createPlane(0, 4, 0, 0.012)).size, 0);
    assert.equal(updatePart(1, createPlane(0, 1)).size, 0);
    assert.equal(updatePart(2, sampleBoxPoints([0.3, 0.3, 0], [0.1, 0.1, 0.3], 5)).size, 1);
    updatePart(1);
    updatePart(2);
    const emptied = updatePart(0);
    assert.deepEqual([emptied.size, countPoints(emptied)], [64, 0]);
  });

  it('uses the camera color for unlabeled points, or if there is no palette', () => {
    const tiler = new MapTiler();
    tiler.update(new Map([[0, createCloud(createPlane(0.3, 0.2), createPlane(1, 0.2, 3))]]));
    const getColors = (tiles) =>
      new Set([...tiles.values()].flatMap((words) => [...words.filter((_, index) => index % 4 === 3)]));
    // The cabinet class color is (31, 119, 180).
    assert.deepEqual(getColors(tiler.takeTiles(UNLIMITED_REQUEST)), new Set([0x0a141e, (25 << 16) | (94 << 8) | 142]));
    assert.deepEqual(getColors(tiler.takeTiles({ ...UNLIMITED_REQUEST, palette: undefined })), new Set([0x0a141e]));
  });

  it('excludes the ceiling', () => {
    const [tiler, ceiling] = [new MapTiler(), createCloud(createPlane(0, 1, 22, 2.5))];
    ceiling.normals.forEach((_, index) => (ceiling.normals[index] = index % 3 === 2 ? -1 : 0));
    tiler.update(
      new Map([
        [0, ceiling],
        [1, createCloud(createPlane(0, 1, 2))],
      ]),
    );
    assert.equal(countPoints(tiler.takeTiles(UNLIMITED_REQUEST)), 51 ** 2);
  });

  it('returns the nearest tiles first within the byte limit, and eventually all tiles', () => {
    const tiler = new MapTiler();
    tiler.update(new Map([[0, createCloud(createPlane(0, 4))]]));
    const takeOneTile = (nowMs) =>
      tiler.takeTiles({ ...UNLIMITED_REQUEST, cameraM: [1.6, 1.6, 1], maxBytes: 1 }, nowMs);
    const first = takeOneTile(0);
    const [x, y] = new Float32Array([...first.values()][0].buffer);
    assert.ok(first.size === 1 && Math.hypot(x - 1.6, y - 1.6) < 0.7, `${x}, ${y}`);
    const rest = Array.from({ length: 63 }, (_, step) => countPoints(takeOneTile(100 * step)));
    assert.equal(
      rest.reduce((a, b) => a + b, countPoints(first)),
      201 ** 2,
    );
  });

  it('bounds the point count for any map size, and covers the entire map', () => {
    const [tiler, room] = [new MapTiler(), createCloud(createPlane(0, 5))];
    const translateCloud = (part) => ({
      ...room,
      positionsM: room.positionsM.map((m, index) => (index % 3 ? m : m + 5 * part)),
    });
    tiler.update(new Map(Array.from({ length: 32 }, (_, part) => [part, translateCloud(part)])));
    const tiles = tiler.takeTiles(UNLIMITED_REQUEST);
    assert.ok(countPoints(tiles) > 100_000 && countPoints(tiles) < 300_000, String(countPoints(tiles)));
    const xs = [...tiles.values()].flatMap((words) => [
      ...new Float32Array(words.buffer).filter((_, index) => index % 4 === 0),
    ]);
    assert.equal(new Set(xs.map(Math.floor)).size, 161);
  });
});
