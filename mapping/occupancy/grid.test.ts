import assert from 'node:assert/strict';
import { parse } from 'yaml';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { createCameraPose, renderFrame } from '../box-room.fixture.js';
import { sampleBoxPoints, createCloud, getCostAt } from '../shapes.fixture.js';
import { OccupancyGridBuilder } from './grid.js';
import { formatNav2Map } from './nav2-map.js';
import { gridSettings } from './settings.js';
import { sampleDepthPoints } from './ray-clearing.js';

const [FLOOR, TABLE, CURTAIN, MAT] = [2, 7, 16, 20];
const buildGrid = (cloud, settings = {}, keyframeRaysList = []) =>
  new OccupancyGridBuilder().build([cloud], keyframeRaysList, LABEL_SETS.nyu40, gridSettings.parse(settings));
const createFloor = (z, label = FLOOR) => sampleBoxPoints([0, 0, z], [4, 4, 0], label);
const getCosts = (grid, ...positions) => positions.map(([x, y]) => getCostAt(grid, x, y));

describe('OccupancyGridBuilder', () => {
  it('finds an unlabeled floor below a larger table, and marks only obstacles within the robot height', () => {
    const cloud = createCloud(
      sampleBoxPoints([0, 0, -1.3], [2, 2, 0], 0),
      sampleBoxPoints([2, 0, -0.6], [3, 3, 0], 0),
      sampleBoxPoints([-0.5, 0.5, 0.7], [0.4, 0.4, 0], 0),
      sampleBoxPoints([-0.5, -0.5, -1.3], [0.4, 0.4, 0.06], 0),
      sampleBoxPoints([0.02, 0.02, -0.5], [0, 0, 0], 0),
    );
    const grid = buildGrid(cloud);
    assert.ok(Math.abs(grid.floorZM + 1.3) < 0.01, String(grid.floorZM));
    const [underTable, underLamp, onSill, outlier, unseen] = [
      [0.8, 0],
      [-0.5, 0.5],
      [-0.5, -0.5],
      [0.02, 0.02],
      [-0.5, 1.3],
    ];
    assert.deepEqual(getCosts(grid, underTable, underLamp, onSill, outlier, unseen), [100, 0, 0, 0, -1]);
    assert.deepEqual(getCosts(buildGrid(cloud, { robotHeight: 0.5, stepHeight: 0.04 }), underTable, onSill), [0, 100]);
  });

  it('keeps a 12 m floor free when it is tilted by 2 degrees', () => {
    const sheet = sampleBoxPoints([0, 0, 0], [12, 3, 0], FLOOR, { stepM: 0.04 });
    const { costs } = buildGrid(
      createCloud(sheet.map((point) => ({ ...point, position: point.position.with(2, 0.035 * point.position[0]) }))),
    );
    assert.deepEqual([...new Set(costs)].sort(), [-1, 0]);
  });

  it('marks descending stairs as lethal, but not reflections below the floor', () => {
    const grid = buildGrid(createCloud(createFloor(0), sampleBoxPoints([2, 0, -0.2], [1, 1, 0], 0)));
    assert.deepEqual(getCosts(grid, [1.8, 0], [2.3, 0]), [0, 100]);
  });

  it('applies class costs, using the maximum where classes overlap', () => {
    const cloud = createCloud(
      createFloor(0),
      sampleBoxPoints([1, 0, 0.01], [1, 1, 0], MAT),
      sampleBoxPoints([1.4, 0, 0.7], [0.4, 0.4, 0], TABLE),
      sampleBoxPoints([-1, 0, 0], [0.2, 1, 1.5], CURTAIN),
    );
    const positions = [
      [0.8, 0],
      [1.4, 0],
      [-1, 0],
    ];
    assert.deepEqual(getCosts(buildGrid(cloud), ...positions), [0, 100, 100]);
    assert.deepEqual(getCosts(buildGrid(cloud, { costs: 'Floor_Mat = 40, 16=0,' }), ...positions), [40, 100, 0]);
    assert.throws(() => buildGrid(cloud, { costs: 'rug=3' }), /UserError: nyu40 has no class "rug"; it has: wall/);
    for (const costs of ['chair', 'chair=101', 'chair=-1', '=4'])
      assert.throws(() => buildGrid(cloud, { costs }), /CLASS=COST/);
  });

  it('clears observed free space up to the first obstacle, within the field of view only', () => {
    const mapFromCamera = createCameraPose([-1.5, -0.3, 1.3], 0, 0);
    const { camera, depth } = renderFrame(mapFromCamera, 0);
    const keyframeRays = { mapFromCamera, pointsM: sampleDepthPoints(camera, depth) };
    const grid = buildGrid(createCloud(sampleBoxPoints([0, 0, 3], [5, 4, 0], 0)), { floorZ: 0 }, [keyframeRays]);
    const [near, beforeCabinet, besideCabinet] = [
      [-1.2, -0.3],
      [1.2, -0.3],
      [2.1, 0.8],
    ];
    assert.deepEqual(getCosts(grid, near, beforeCabinet, besideCabinet), [0, 0, 0]);
    const [behindCabinet, behindWall, behindCamera, aside] = [
      [2.05, -0.3],
      [2.3, 0.8],
      [-1.7, -0.3],
      [-1, 0.6],
    ];
    assert.deepEqual(getCosts(grid, behindCabinet, behindWall, behindCamera, aside), [-1, -1, -1, -1]);
  });

  it('returns undefined for a map without a floor', () => {
    assert.equal(buildGrid(createCloud()), undefined);
    assert.equal(
      buildGrid(createCloud(sampleBoxPoints([0, 0, 0], [1, 1, 1], 1).filter(({ normal }) => normal[2] === 0))),
      undefined,
    );
  });

  it("is written top row first, in Nav2's trinary mode, or in raw mode if it has intermediate costs", () => {
    const grid = { cellM: 0.05, originM: [-0.8, 1.6], width: 2, height: 2, costs: Int8Array.of(0, 100, -1, 0) };
    const plain = formatNav2Map(grid, 'a: b.pgm');
    assert.equal(plain.pgm.toString('latin1'), 'P5\n2 2\n255\n\xcd\xfe\xfe\x00');
    const { image, mode, origin, free_thresh } = parse(plain.yaml);
    assert.deepEqual([image, mode, origin], ['a: b.pgm', 'trinary', [-0.8, 1.6, 0]]);
    assert.ok(1 - 0xcd / 255 > free_thresh, 'unknown must not load as free');
    const withCosts = formatNav2Map({ ...grid, costs: Int8Array.of(40, 100, -1, 0) }, 'a.pgm');
    assert.deepEqual([parse(withCosts.yaml).mode, ...withCosts.pgm.subarray(-4)], ['raw', 255, 0, 40, 100]);
  });
});
