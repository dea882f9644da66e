import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPose } from '../../core/geometry/pose.js';
import { formatTrajectory } from '../../core/io/trajectory-file.js';
import { assertClose } from '../metrics/scenes.fixture.js';
import { aggregateTrajectoryScores } from '../metrics/trajectory-metrics.js';
import { requireTestData, requirePython, createTempDirectory } from '../../testing/support.js';
import { scoreFiles } from './score-files.js';

const scoreTrajectories = (reference, estimate, options) =>
  scoreFiles({ kind: 'trajectory', reference, estimate, options });
const getXyzPath = (test, name) => requireTestData(test, 'trajectories', `freiburg1_xyz-${name}.txt`);
const STATISTICS = ['rmse', 'mean', 'median', 'std', 'min', 'max'];

/**
 * Also writes the trajectories in the KITTI and EuRoC formats, and prints each request with evo's statistics for it.
 */
const EVO_SCRIPT = `
import copy, json, sys
import numpy as np
from evo.core import metrics as m, sync
from evo.tools import file_interface as files
from rosbags.rosbag2 import Reader
truth_path, estimate_path, nav2, folder = sys.argv[1:]
cases = []
def case(paths, ref, est, align='rigid', delta=1, unit='frames', **options):
    est = copy.deepcopy(est)
    if align == 'origin': est.align_origin(ref)
    elif align != 'none': est.align(ref, align == 'similarity', align == 'scale')
    step = dict(frames=m.Unit.frames, m=m.Unit.meters, deg=m.Unit.degrees)[unit]
    expected = {}
    for suffix, relation in [('', m.PoseRelation.translation_part), ('Degrees', m.PoseRelation.rotation_angle_deg)]:
        for name, metric in [('ate', m.APE(relation)), ('rpe', m.RPE(relation, delta, step))]:
            metric.process_data((ref, est))
            expected[name + suffix] = dict(metric.get_all_statistics(), pairs=len(metric.error))
    cases.append([paths, dict(options, align=align, delta=delta, deltaUnit=unit), expected])

truth, estimate = map(files.read_tum_trajectory_file, [truth_path, estimate_path])
paired = sync.associate_trajectories(truth, estimate)
for align, delta, unit in [('rigid', 1, 'frames'), ('similarity', 0.2, 'm'), ('scale', 7, 'frames'), ('origin', 10, 'deg'), ('none', 1, 'm')]:
    case([truth_path, estimate_path], *paired, align, delta, unit)
case([estimate_path, truth_path], *sync.associate_trajectories(estimate, truth, max_diff=0.003, offset_2=0.25), maxGap=0.003, timeOffset=0.25)

kitti = [folder + '/truth.txt', folder + '/estimate.txt']
for path, poses in zip(kitti, paired): files.write_kitti_poses_file(path, poses)
case(kitti, *map(files.read_kitti_poses_file, kitti))

euroc = folder + '/data.csv'
rows = np.c_[truth.timestamps * 1e9, truth.positions_xyz, truth.orientations_quat_wxyz, np.zeros((truth.num_poses, 9))]
np.savetxt(euroc, rows, ['%d'] + ['%.9f'] * 16, ',')
case([euroc, estimate_path], *sync.associate_trajectories(files.read_euroc_csv_trajectory(euroc), estimate))

with Reader(nav2) as bag:
    poses = sync.associate_trajectories(*[files.read_bag_trajectory(bag, topic) for topic in ['/amcl_pose', '/odom']], max_diff=0.05)
case([nav2, nav2], *poses, maxGap=0.05, referenceTopic='/amcl_pose', estimateTopic='/odom')
print(json.dumps(cases))
`;

describe('scoring trajectory files', () => {
  it("gives evo's published figures for fr1/xyz", async function () {
    const computeScores = async (name, options) =>
      (await scoreTrajectories(getXyzPath(this, 'groundtruth'), getXyzPath(this, name), options)).scores;
    const { ate, rpe, rpeDegrees } = await computeScores('rgbdslam');
    assertClose([ate.pairs, ate.rmse, rpe.pairs, rpe.rmse, rpeDegrees.rmse], [785, 0.01347, 784, 0.005764, 0.353613]);
    assertClose((await computeScores('rgbdslam', { align: 'none' })).ate.rmse, 0.020079);
    assertClose((await computeScores('rgbdslam_drift')).ate.rmse, 0.01347);
    const mono = await computeScores('ORB_kf_mono', { align: 'similarity' });
    assertClose([mono.ate.pairs, mono.ate.rmse], [32, 0.009755]);
  });

  it('agrees with evo on every alignment, step and format', async function () {
    this.timeout(60_000);
    const paths = [
      getXyzPath(this, 'groundtruth'),
      getXyzPath(this, 'rgbdslam'),
      requireTestData(this, 'bags', 'nav2_turtlebot.mcap'),
      createTempDirectory(),
    ];
    const output = execFileSync(requirePython(this), ['-c', EVO_SCRIPT, ...paths], { encoding: 'utf8' });
    const cases = JSON.parse(output.trim().split('\n').at(-1));
    assert.equal(cases.length, 9);
    for (const [[reference, estimate], options, expected] of cases) {
      const { scores } = await scoreTrajectories(reference, estimate, options);
      for (const [name, evoStatistics] of Object.entries(expected)) {
        assertClose(
          ...[scores[name], evoStatistics].map((errors) => ['pairs', ...STATISTICS].map((key) => errors[key])),
        );
      }
    }
  });

  it('reads TF from a bag, and lists the pose topics if the choice is ambiguous', async function () {
    const bag = requireTestData(this, 'bags', 'nav2_turtlebot.mcap');
    const { scores } = await scoreTrajectories(bag, bag, {
      referenceTopic: 'odom',
      estimateTopic: '/tf:odom.base_link',
      align: 'none',
    });
    assert.ok(scores.ate.pairs > 1000 && scores.ate.median < 1e-3, JSON.stringify(scores.ate));
    await assert.rejects(scoreTrajectories(bag, bag), /--reference-topic from: \/amcl_pose, \/odom, \/tf:PARENT.CHILD/);
  });

  /** Writes 100 poses on a helix at intervals of 0.1 s, and returns the file's path. */
  function writeHelix(mapStamp = (s) => s, scaleZ = 1) {
    const poses = Array.from({ length: 100 }, (_, i) => ({
      stampS: mapStamp(i / 10),
      pose: createPose([Math.cos(i / 9), Math.sin(i / 9), (scaleZ * i) / 100], [0, 0, 0, 1]),
    }));
    const path = join(createTempDirectory(), 'poses.txt');
    writeFileSync(path, formatTrajectory(poses));
    return path;
  }

  it('measures RPE segments in seconds, and aggregates the pairs of several trajectories', async () => {
    const options = { align: 'none', delta: 0.95, deltaUnit: 's' };
    const results = await Promise.all(
      [2, 3].map((scaleZ) => scoreTrajectories(writeHelix(), writeHelix(undefined, scaleZ), options)),
    );
    const { rpe } = aggregateTrajectoryScores(results.flatMap(({ accumulators }) => accumulators));
    assertClose([rpe.pairs, rpe.mean, rpe.min, rpe.max], [18, 0.15, 0.1, 0.2]);
  });

  it('rejects mismatched clocks or units unless an offset or unit is specified', async () => {
    const [unixTime, delayed, nanoseconds] = [(s) => 1.4e9 + s, (s) => 1.4e9 + 60 + s, (s) => 1e9 * (1.4e9 + s)].map(
      (mapStamp) => writeHelix(mapStamp),
    );
    await assert.rejects(
      scoreTrajectories(unixTime, delayed),
      /poses.txt against .* do not overlap in time: .* 1400000060 to/,
    );
    await assert.rejects(scoreTrajectories(unixTime, nanoseconds), /different units, apparently s and ns/);
    await assert.rejects(
      scoreTrajectories(
        writeHelix(),
        writeHelix((s) => 1000 * s),
      ),
      /different units/,
    );
    await assert.rejects(
      scoreTrajectories(
        writeHelix(),
        writeHelix((s) => s + 0.05),
      ),
      /only 0 poses pair up within 0.01 s/,
    );
    for (const request of [
      [unixTime, delayed, { timeOffset: -60 }],
      [unixTime, nanoseconds, { estimateUnit: 'ns' }],
      [nanoseconds, nanoseconds],
    ]) {
      assert.equal((await scoreTrajectories(...request)).scores.ate.pairs, 100);
    }
  });

  it('gives the same scores for unordered or duplicate rows, and rejects rounded stamps', async () => {
    const [groundTruth, clean, duplicated] = [writeHelix(), writeHelix(undefined, 2), writeHelix(undefined, 2)];
    writeFileSync(duplicated, readFileSync(clean, 'utf8').repeat(2));
    assert.deepEqual(
      (await scoreTrajectories(groundTruth, duplicated)).scores,
      (await scoreTrajectories(groundTruth, clean)).scores,
    );
    await assert.rejects(scoreTrajectories(groundTruth, writeHelix(Math.floor)), /90 of 100 poses share a stamp/);
  });

  it('rejects frame numbers paired with seconds', async () => {
    const numbered = writeHelix((s) => Math.round(10 * s));
    await assert.rejects(scoreTrajectories(writeHelix(), numbered), /frame numbers and seconds/);
    assert.equal((await scoreTrajectories(numbered, numbered)).scores.ate.pairs, 100);
  });

  it('excludes a tracking dropout from coverage, but not the intervals between keyframes', async () => {
    const withDropout = writeHelix((s) => (s >= 2 && s < 7 ? s + 20 : s));
    assert.equal((await scoreTrajectories(writeHelix(), withDropout)).scores.coverage, 0.5);
    const keyframes = writeHelix((s) => s * 33);
    writeFileSync(keyframes, readFileSync(keyframes, 'utf8').split('\n').slice(0, 5).join('\n'));
    assert.equal((await scoreTrajectories(writeHelix(), keyframes)).scores.coverage, 1);
  });

  it('rejects unstamped poses paired with stamped ones, and unknown options', async () => {
    const kitti = join(createTempDirectory(), '00.txt');
    writeFileSync(kitti, '1 0 0 0 0 1 0 0 0 0 1 0\n'.repeat(5));
    await assert.rejects(
      scoreTrajectories(writeHelix(), kitti),
      /poses without timestamps are paired by row index, but the reference has timestamps and the estimate 5 rows/,
    );
    await assert.rejects(scoreTrajectories(kitti, kitti, { align: 'scale' }), /a trajectory is stationary/);
    await assert.rejects(scoreTrajectories(kitti, kitti, { max_gap: 1 }), /has no option "max_gap"/);
  });
});
