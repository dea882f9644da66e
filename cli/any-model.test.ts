import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeScalarImage, encodeScalarPng } from '../core/io/images.js';
import { readPly } from '../core/io/ply.js';
import { writeFileAtomically } from '../core/io/atomic-file.js';
import { createDepthThresholdModel, getTestModelPath } from '../networks/segmenter/onnx-model.fixture.js';
import { assertUserError, runSemfuse, runSemfuseJson } from '../testing/command.js';
import { createTempDirectory } from '../testing/support.js';
import { writeRecording } from './recording.fixture.js';

describe('an RGB-D model with 1000 custom classes', () => {
  const NEAR_CLASS_NAME = '<near> & "close"';
  const DEPTH_THRESHOLD_M = 2;
  const createModel = () => createDepthThresholdModel(1000, DEPTH_THRESHOLD_M, ['Wall', NEAR_CLASS_NAME]);

  it('labels a run and its refinement, and the map loads only with the same label set', async () => {
    const [recording, outputDirectory] = [await writeRecording(6), join(createTempDirectory(), 'run')];
    const commonArgs = ['--poses', 'given', '--every', '2', '--rate', 'max', '--no-foxglove'];
    const { status, stderr } = runSemfuse(
      'run',
      recording,
      ...commonArgs,
      '--model',
      createModel(),
      '--then',
      'refine',
      '--out',
      outputDirectory,
    );
    assert.equal(status, 0, stderr);
    assert.match(stderr, /Model: +ranges, RGB-D, 1000 classes. License: CC0/);
    for (const directory of [outputDirectory, join(outputDirectory, 'refine')]) {
      const { labels } = await readPly(join(directory, 'map.ply'));
      for (const id of [999, 1000]) assert.ok(labels.filter((label) => label === id).length > 0.05 * labels.length);
      assert.equal(
        JSON.parse(readFileSync(join(directory, 'classes.json'), 'utf8')).classes[999].name,
        NEAR_CLASS_NAME,
      );
    }
    assertUserError(
      runSemfuse(
        'run',
        recording,
        ...commonArgs,
        '--model',
        getTestModelPath('segformer'),
        '--load',
        outputDirectory,
        '--out',
        `${outputDirectory}2`,
      ),
      /labeled in ranges and the model outputs segformer.*id 1 is "class 0" in one and "wall" in the other/,
    );
  });

  it('segments RGB-D images into 16-bit PNGs, which are scored by class name', async () => {
    const [recording, directory] = [await writeRecording(1), createTempDirectory()];
    const [image, depth] = ['color', 'depth'].map((kind) => join(recording, `frame-000000.${kind}.png`));
    const [outputDirectory, groundTruth, depthDirectory] = ['out', 'truth', 'depth'].map((name) =>
      join(directory, name),
    );
    for (const path of [groundTruth, depthDirectory]) mkdirSync(path);
    const name = 'frame-000000.color.png';
    copyFileSync(depth, join(depthDirectory, name));
    const runSegment = (...extraArgs) =>
      runSemfuse('segment', image, '--model', createModel(), '--device', 'cpu', ...extraArgs);
    assertUserError(runSegment('--out', outputDirectory), /requires depth images: pass --depth/);
    assertUserError(
      runSegment('--out', depthDirectory, '--depth', depthDirectory, '--overwrite'),
      /would replace the depth image/,
    );
    assert.equal(runSegment('--out', outputDirectory, '--depth', depthDirectory).status, 0);
    assert.deepEqual(new Set((await decodeScalarImage(join(outputDirectory, name))).data), new Set([999, 1000]));

    const depthMm = await decodeScalarImage(depth);
    const wallMask = Uint8Array.from(depthMm.data, (value) => Number(value > 1000 * DEPTH_THRESHOLD_M));
    await writeFileAtomically(join(groundTruth, name), await encodeScalarPng({ ...depthMm, data: wallMask }));
    const { accuracy, labelSet } = runSemfuseJson('score', 'labels', groundTruth, outputDirectory);
    assert.ok(accuracy > 0.95 && labelSet === 'nyu40', String(accuracy));
  });
});
