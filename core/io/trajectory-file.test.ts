import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { createWarningRecorder } from '../../testing/datasets.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { createPose, computePoseDistance } from '../geometry/pose.js';
import { formatTrajectory, readTrajectory, readTrajectoryFile } from './trajectory-file.js';

function readContent(content, reader = readTrajectory) {
  const path = join(createTempDirectory(), 'poses.tum');
  writeFileSync(path, content);
  return reader(path);
}

describe('trajectory files', () => {
  it("read TUM's ground truth", async function () {
    const poses = await readTrajectory(requireTestData(this, 'trajectories', 'freiburg1_xyz-groundtruth.txt'));
    assert.equal(poses.length, 3000);
    const pose = createPose([1.3563, 0.6305, 1.638], [0.6132, 0.5962, -0.3311, -0.3986]);
    assert.deepEqual(poses[0], { stampS: 1305031098.6659, pose });
  });

  it('round-trip stamps exactly and poses to within 1e-8', async () => {
    const createRangeArbitrary = (min, max) => fc.double({ min, max, noNaN: true });
    const [meters, component] = [createRangeArbitrary(-1000, 1000), createRangeArbitrary(-1, 1)];
    const stamped = fc.tuple(
      createRangeArbitrary(0, 2e9),
      fc.tuple(meters, meters, meters),
      fc.tuple(component, component, component, createRangeArbitrary(0.1, 1)),
    );
    const property = fc.property(stamped, async ([stampS, translation, rotation]) => {
      const pose = createPose(translation, rotation);
      const [parsed] = await readContent(formatTrajectory([{ stampS, pose }]));
      const { distanceM, angleRad } = computePoseDistance(pose, parsed.pose);
      assert.equal(parsed.stampS, stampS);
      assert.ok(distanceM < 1e-8 && angleRad < 1e-8);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('are sorted by stamp, without non-finite poses', async () => {
    const poses = await readContent('3 0 0 0 0 0 0 1\n2 nan nan nan 0 0 0 1\n1 0 0 0 0 0 0 1\n');
    assert.deepEqual(
      poses.map(({ stampS }) => stampS),
      [1, 3],
    );
  });

  it('warn of non-finite rows, and reject spreadsheet error values', async () => {
    const [reporter, validRow] = [createWarningRecorder(), '1.5 0 0 0 0 0 0 1\n'];
    const poses = await readContent(`${validRow}NaN 0 0 0 0 0 0 1\n2 inf 0 0 0 0 0 1`, (path) =>
      readTrajectory(path, reporter),
    );
    assert.equal(poses.length, 1);
    assert.match(reporter.warnings[0], /left out 2 of 3 rows .* line 2/);
    for (const error of ['#N/A', '#VALUE!', '#REF!', '#DIV/0!', '#NAME?']) {
      await assert.rejects(readContent(`${validRow}${error},0,0,0,0,0,0,1`), /line 2: "#.*" is not a number/);
      await assert.rejects(readContent(`${error},0.5,0,0,0,0,0,1\n${validRow}`), /line 1: "#.*" is not a number/);
    }
  });

  it('use the column order of the header', async () => {
    const expected = [{ stampS: 5, pose: createPose([1, 2, 3], [0, 0.6, 0, 0.8]) }];
    assert.deepEqual(await readContent('time(s),x,y,z,q_w,q_x,q_y,q_z\n5,1,2,3,0.8,0,0.6,0'), expected);
    assert.deepEqual(await readContent('id,timestamp,tx,ty,tz,qx,qy,qz,qw\n7,5,1,2,3,0,0.6,0,0.8'), expected);
    assert.deepEqual(await readContent('# format: timestamp tx ty tz qx qy qz qw\n5 1 2 3 0 0.6 0 0.8'), expected);
  });

  it('accept common aliases of the column names', async () => {
    const expected = [{ stampS: 5, pose: createPose([1, 2, 3], [0, 0.6, 0, 0.8]) }];
    const row = '5,1,2,3,0.8,0,0.6,0';
    const formatFields = (stem, axes) => [...axes].map((axis) => stem + axis).join();
    for (const content of [
      `t,px,py,pz,qw,qx,qy,qz\n${row}`,
      `Time (s),${formatFields('Pos ', 'XYZ').replace(/[^,]+/g, '"$&"')},${formatFields('Quat_', 'WXYZ')}\n${row}`,
      `stamp,${formatFields('position.', 'xyz')},${formatFields('orientation.', 'wxyz')}\n${row}`,
      `# format: timestamp tx ty tz qw qx qy qz\n${row}`,
      `timestamp,tx,ty,tz,qw,qx,qy,qz,note\n${row},`,
      `,timestamp,tx,ty,tz,qw,qx,qy,qz\n0,${row}`,
      `%time,field.header.stamp,${formatFields('field.pose.position.', 'xyz')},${formatFields('field.pose.orientation.', 'wxyz')}\n6,${row}`,
    ]) {
      assert.deepEqual(await readContent(content), expected, content);
    }
    assert.deepEqual(await readContent('t x y z x y z w\n5 1 2 3 0 0.6 0 0.8'), expected);
  });

  it('reject a header with an ambiguous quaternion order, or with units other than meters', async () => {
    for (const header of ['t x y z w x y z', 't x y z q0 q1 q2 q3', 'zeit ax ay az bw bx by bz'])
      await assert.rejects(readContent(`${header}\n5 1 2 3 0.8 0 0.6 0`), /order of the quaternion unclear/);
    for (const header of ['t x[mm] y[mm] z[mm] qx qy qz qw', 't x y z qx qy qz qw\ns mm mm mm - - - -'])
      await assert.rejects(readContent(`${header}\n5 1 2 3 0 0.6 0 0.8`), /positions in mm/);
  });

  it('read EuRoC, with nanoseconds and w first, with or without its header', async () => {
    const expected = [{ stampS: 1403636580.5, pose: createPose([1, 2, 3], [0, 0.6, 0, 0.8]) }];
    const row = '1403636580500000000,1,2,3,0.8,0,0.6,0';
    const header = '#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []';
    const extraColumns = ['v_RS_R', 'b_w_RS_S', 'b_a_RS_S'].flatMap((name) =>
      [...'xyz'].map((axis) => `, ${name}_${axis} [m s^-1]`),
    );
    assert.deepEqual(await readContent(`${header}\n${row}`), expected);
    assert.deepEqual(await readContent(`${header}${extraColumns.join('')}\n${row}${',0'.repeat(9)}`), expected);
    assert.deepEqual(await readContent(`${header}\n-,m,m,m,-,-,-,-\n${row}`), expected);
    assert.deepEqual(await readContent(`${header.replaceAll('_', ' ')}\n${row}`), expected);
    assert.deepEqual(await readContent(row + ',0'.repeat(9)), expected);
  });

  it('read KITTI, indexing all rows including non-finite ones', async () => {
    const content = `${'nan '.repeat(12)}\n0 -1 0 1 1 0 0 2 0 0 1 3\n`;
    const { trajectory, unstampedRowCount } = await readContent(content, readTrajectoryFile);
    const poses = trajectory.toStampedPoses();
    const { distanceM, angleRad } = computePoseDistance(poses[0].pose, createPose([1, 2, 3], [0, 0, 1, 1]));
    assert.deepEqual([unstampedRowCount, poses.length, poses[0].stampS], [2, 1, 1]);
    assert.ok(distanceM + angleRad < 1e-12);
    await assert.rejects(readContent(content), /pose matrices .* have no stamps/);
    await assert.rejects(readContent('1 2 3 4 5 6 7 8 9 10 11 12'), /line 1: .* holds no rotation/);
  });

  it('read rows of 16 numbers and Open3D logs as indexed camera-to-world poses', async () => {
    const matrix = ['0 -1 0 1', '1 0 0 2', '0 0 1 3', '0 0 0 1'];
    const invalidMatrix = matrix.with(0, 'nan nan nan nan');
    const formats = {
      rows: `${invalidMatrix.join(' ')}\n${matrix.join(' ')}\n`,
      log: ['0 0 1', ...invalidMatrix, '1\t1\t2', ...matrix].join('\n'),
    };
    for (const [name, content] of Object.entries(formats)) {
      const { trajectory, unstampedRowCount } = await readContent(content, readTrajectoryFile);
      const poses = trajectory.toStampedPoses();
      const { distanceM, angleRad } = computePoseDistance(poses[0].pose, createPose([1, 2, 3], [0, 0, 1, 1]));
      assert.deepEqual([unstampedRowCount, poses.length, poses[0].stampS], [2, 1, 1], name);
      assert.ok(distanceM + angleRad < 1e-12, name);
    }
  });

  it('reject column-major matrices, truncated logs and logs of pairwise registrations', async () => {
    const identity = '1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n';
    await assert.rejects(readContent('1 0 0 0 0 1 0 0 0 0 1 0 4 5 6 1'), /line 1: .* last row is 4 5 6 1.* row-major/);
    await assert.rejects(readContent(`0 0 1\n${identity}1 1 2\n1 0 0 0\n`), /line 6: .* 1 of its 4 matrix rows/);
    await assert.rejects(readContent(`0 0 1\n${identity}${identity}1 1 2\n`), /line 6: expected 3 values/);
    await assert.rejects(readContent(`0 1 60\n${identity}0 2 60\n${identity}`), /pairwise registrations/);
  });

  it('reject malformed content, with the line number', async () => {
    await assert.rejects(readContent('# only this\n'), /poses.tum holds no poses/);
    await assert.rejects(readContent('1 0 0 0 0 0 0 1\n2 0 0 0 0'), /line 2: expected 8 values .* found 5/);
    await assert.rejects(readContent('1,5 0,1 0 0 0 0 0 1'), /line 1: .* decimal commas/);
    await assert.rejects(readContent('1 0 0 0 0 0 0 0'), /line 1: qx qy qz qw is not a rotation/);
  });
});
