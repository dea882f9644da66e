// Each directory under stored/ has the output of one release, without preview images, for four 44 x 33 frames of the box
// room. Every later release must open them all, so never regenerate one. The commands were:
//   convert FRAMES bag
//   run bag --poses given --rate max --every 4 --then refine --out run --record recording
//   export run objects.json
//   benchmark benchmark.yaml --out benchmark
import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import { readBagMessage, scanBag } from '../bags/rosbag/reader.js';
import { BENCHMARK_COMMAND } from '../cli/benchmark.js';
import { readLabelingInput } from '../pipeline/label-input.js';
import { readLabelSet } from '../core/io/label-set-file.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { readPly } from '../core/io/ply.js';
import { computePoseDistance } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { readTrajectory } from '../core/io/trajectory-file.js';
import { getDistanceToSurface, getPoints, renderFrame, getSweepPose } from '../mapping/box-room.fixture.js';
import { fromPointCloud } from '../msgs/clouds.js';
import { scoreFiles } from '../scoring/evaluation/score-files.js';
import { TOPICS } from '../nodes/topics.js';
import { runSemfuseJson } from './command.js';
import { STORED_DIRECTORY } from './datasets.js';
import { createTempDirectory } from './support.js';

for (const release of readdirSync(STORED_DIRECTORY)) {
  describe(`files stored by semfuse ${release}`, () => {
    const getStoredPath = (...parts) => join(STORED_DIRECTORY, release, ...parts);
    const readStoredJson = (...parts) => JSON.parse(readFileSync(getStoredPath(...parts), 'utf8'));
    let ply;
    before(async () => (ply = await readPly(getStoredPath('run/map.ply'))));

    it('a bag opens with its depth images and poses', async () => {
      const source = await openSource(getStoredPath('bag'), {}, SILENT_REPORTER);
      const { depth, camera } = await source.readFrame(3);
      const groundTruth = renderFrame(getSweepPose(3), 3, { camera }).depth.data;
      assert.ok(
        depth.data.length === 44 * 33 && depth.data.every((depthM, i) => Math.abs(depthM - groundTruth[i]) < 1e-3),
      );
      assert.ok(
        source.poses.length === 4 && computePoseDistance(source.poses[3].pose, getSweepPose(3)).distanceM < 1e-6,
      );
      source.close();
    });

    it('a run provides its stored points and labels to the offline methods', async () => {
      const { cloud, views } = await readLabelingInput(getStoredPath('run'), SILENT_REPORTER);
      assert.deepEqual([cloud.positionsM, cloud.labels, views.length], [ply.positionsM, ply.labels, 1]);
      assert.ok(getPoints(cloud).filter((point) => getDistanceToSurface(point) < 0.02).length > 1400);
      if (release !== '0.1.0')
        assert.deepEqual(await readLabelSet(getStoredPath('run/classes.json')), LABEL_SETS.nyu40);
    });

    it('a run can be loaded and continued', async () => {
      const outputDirectory = createTempDirectory();
      const options = '--poses given --model none --rate max --no-foxglove --frames 1'.split(' ');
      runSemfuseJson('run', getStoredPath('bag'), '--load', getStoredPath('run'), '--out', outputDirectory, ...options);
      const { labels } = await readPly(join(outputDirectory, 'map.ply'));
      assert.deepEqual(labels.subarray(0, 1000), ply.labels.subarray(0, 1000));
      assert.equal((await readTrajectory(join(outputDirectory, 'trajectory.tum'))).length, 1);
    });

    it('a run and its offline labels can be scored', async () => {
      const scoreStored = async (kind, reference, estimate) =>
        (await scoreFiles({ kind, reference: getStoredPath(reference), estimate: getStoredPath(estimate) })).scores;
      const { ate } = await scoreStored('trajectory', 'bag', 'run');
      assert.ok(ate.pairs === 4 && ate.rmse < 1e-5);
      const { labels } = await readPly(getStoredPath('run/refine/map.ply'));
      const correctCount = ply.labels.filter((id, i) => id > 0 && id === labels[i]).length;
      assert.equal(
        (await scoreStored('labels', 'run', 'run/refine')).accuracy,
        correctCount / ply.labels.filter(Boolean).length,
      );
    });

    it('the objects file is exported with the same fields', () => {
      const file = join(createTempDirectory(), 'objects.json');
      runSemfuseJson('export', getStoredPath('run'), file);
      const getSchema = ({ objects, ...rest }) => [rest, Object.keys(objects[0])];
      assert.deepEqual(getSchema(JSON.parse(readFileSync(file, 'utf8'))), getSchema(readStoredJson('objects.json')));
    });

    it("a recording's messages decode with the current definitions", async () => {
      const lastMessages = {};
      const topics = Object.values(TOPICS).flat();
      const onMessage = (location) => {
        const { name, type } = topics.find(({ name }) => name === location.channel.topic);
        lastMessages[name] = readBagMessage(location, type);
      };
      (await scanBag(getStoredPath('recording'), onMessage, SILENT_REPORTER)).close();
      const [status, metrics, map, classes] = ['status', 'metrics', 'map', 'classes'].map(
        (key) => lastMessages[TOPICS[key].name],
      );
      assert.deepEqual(
        [status.tracked, status.surfels, status.finished],
        [4, readStoredJson('run/run.json').surfels, true],
      );
      assert.equal(metrics.ate_pairs, 4);
      assert.deepEqual(fromPointCloud(map).labels.toSorted(), ply.labels.toSorted());
      if (release !== '0.1.0') assert.deepEqual([classes.name, classes.classes[1].name], ['nyu40', 'floor']);
    });

    it("a benchmark's results are preserved by a merge with no valid cache entry", async () => {
      const outputDirectory = createTempDirectory();
      cpSync(getStoredPath('benchmark'), outputDirectory, { recursive: true });
      const settings = BENCHMARK_COMMAND.settings.parse({ out: outputDirectory, merge: true });
      await BENCHMARK_COMMAND.execute([getStoredPath('benchmark.yaml')], settings, SILENT_REPORTER).catch(
        ({ message }) => assert.match(message, /the previous tables .* were not replaced/),
      );
      const { rows } = JSON.parse(readFileSync(join(outputDirectory, 'results.json'), 'utf8'));
      assert.deepEqual(rows[0].cost, readStoredJson('benchmark/results.json').rows[0].cost);
      assert.ok(existsSync(join(outputDirectory, 'scenes/bag/made/online/map.semfuse')));
    });
  });
}
