// Pins the keys of the stored formats and of `--json`, so that renaming an in-memory field cannot change them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { unpack } from 'msgpackr';
import { serializeChecks, serializeSegmentation, serializeSimulation, serializeTraining } from '../cli/json-output.js';
import { readLabelSet, writeLabelSet } from '../core/io/label-set-file.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { IDENTITY } from '../core/geometry/pose.js';
import { readPly } from '../core/io/ply.js';
import { encodeRecord, MAGIC, readMapFile } from '../mapping/storage/map-file.js';
import {
  serializeChunk,
  serializeCommit,
  serializeFrames,
  serializeHeader,
  serializeKeyframeImages,
} from '../mapping/storage/map-serializer.js';
import { readDinov2Model, writeDinov2Model } from '../networks/segmenter/model.js';
import { writeLabelResults } from '../pipeline/label-output.js';
import { HeldOutScores } from '../scoring/evaluation/held-out-scores.js';
import { methodSettings } from '../offline/settings.js';
import { runSemfuseJson } from './command.js';
import { STORED_DIRECTORY } from './datasets.js';
import { createTempDirectory } from './support.js';

const getStoredPath = (name) => join(STORED_DIRECTORY, '0.2.0', name);

/** Lists the keys in order, with those of nested objects in braces. For an array, uses its first element. */
function formatKeys(value) {
  if (Array.isArray(value)) return formatKeys(value[0]);
  if (value?.constructor !== Object) return '';
  const entries = Object.entries(value).filter(([, child]) => child !== undefined);
  return `{${entries.map(([key, child]) => key + formatKeys(child)).join(' ')}}`;
}

describe('stored formats', () => {
  it('map.semfuse round-trips byte for byte', async () => {
    const path = getStoredPath('run/map.semfuse');
    const map = await readMapFile(path);
    const records = [
      serializeHeader(map.labelSet, map.mapFromSource),
      ...map.keyframes.map(({ images }, id) => serializeKeyframeImages(id, images)),
      ...map.chunks.map(serializeChunk),
      serializeFrames(map.frames),
      serializeCommit({ ...map, chunkIds: map.chunks.map(({ id }) => id) }),
    ];
    assert.ok(Buffer.concat([MAGIC, ...records.map(encodeRecord)]).equals(readFileSync(path)));
  });

  it('map.semfuse keeps the keys of edges, objects and mapFromSource', async () => {
    const map = await readMapFile(getStoredPath('run/map.semfuse'));
    const edges = [{ from: 0, to: 0, fromFromTo: IDENTITY, isLoop: true, unobservedDriftM: 0.5, extra: 1 }];
    const known = [
      { id: 1, label: 2, sizeM: [1, 1, 1], anchoredBoxes: [{ anchor: 0, anchorFromBox: IDENTITY }], missedUpdates: 0 },
    ];
    const formatRecord = (record) =>
      formatKeys(unpack(encodeRecord(record).subarray(8))).replaceAll('{translation rotation}', '*');
    assert.equal(
      formatRecord(serializeCommit({ ...map, edges, objects: { lastId: 1, instances: known }, chunkIds: [] })),
      '{type keyframes{mapFromCamera* piece} edges{from to fromFromTo* isLoop slipM} chunks mainPiece isInSourceFrame objects{lastId known{id label sizeM holds{anchor anchorFromBox*} missed}}}',
    );
    assert.equal(
      formatRecord(serializeHeader(map.labelSet, IDENTITY)),
      '{type version labelSet{name classes{id name color}} mapFromSource*}',
    );
  });

  it('classes.json round-trips byte for byte', async () => {
    const [path, directory] = [getStoredPath('run/classes.json'), createTempDirectory()];
    await writeLabelSet(directory, await readLabelSet(path));
    assert.equal(readFileSync(join(directory, 'classes.json'), 'utf8'), readFileSync(path, 'utf8'));
  });

  it('model.json keeps its keys', async () => {
    const model = await readDinov2Model(
      fileURLToPath(new URL('../../networks/segmenter/heads/dinov2-small', import.meta.url)),
    );
    const labelSet = {
      name: 'own',
      classes: model.labelSet.classes.map((entry) => ({ ...entry, name: `own ${entry.id}` })),
    };
    const scores = new HeldOutScores();
    const channels = {
      labelSet,
      channelIds: [1],
      fractionIndexByClass: [0, 1],
      unannotatedPolicy: 'skipped',
      trainableChannels: [0],
      addedChannels: [0],
    };
    scores.addPrediction(channels, Uint8Array.of(1), Uint16Array.of(1));
    const directory = createTempDirectory();
    await writeDinov2Model(directory, { ...model, labelSet }, scores.getValidationRecord());
    assert.equal(
      formatKeys(JSON.parse(readFileSync(join(directory, 'model.json'), 'utf8'))),
      '{version backbone blocks patches mirror hiddenUnits classes{id name color} headSha256 validation{stills points accuracy miou fiou classes{id name points accuracy iou}}}',
    );
  });

  it('labels.json keeps its keys, and is what label --json prints', async () => {
    const [cloud, outputDirectory] = [await readPly(getStoredPath('run/map.ply')), createTempDirectory()];
    const optional = { weights: 'formula', voxelSize: 0.1, classes: 'nyu40', kernelOrder: 'cube', viewStride: 1 };
    const run = {
      input: getStoredPath('run'),
      out: outputDirectory,
      settings: methodSettings.parse(optional),
      seconds: 1,
    };
    const printed = await writeLabelResults(cloud, { ...cloud, labelSet: LABEL_SETS.nyu40, untrained: false }, run);
    assert.deepEqual(JSON.parse(readFileSync(join(outputDirectory, 'labels.json'), 'utf8')), printed);
    assert.equal(
      formatKeys(printed),
      '{version input out settings{method weights voxelSize model classes kernelOrder memoryMib views viewStride device} seconds inputFromOut untrained labelSet points classes{id name points}}',
    );
  });
});

describe('the keys that --json prints', () => {
  const getKeys = (...args) => formatKeys(runSemfuseJson(...args));
  const createPath = (name) => join(createTempDirectory(), name);

  it('of info and convert', () => {
    assert.equal(
      getKeys('info', getStoredPath('bag')),
      '{kind frames stills durationS camera{width height fx fy cx cy} medianDepthM posedFrames labelledFrames surfacePoints missing messages topics{name type count}}',
    );
    assert.equal(getKeys('convert', getStoredPath('bag'), createPath('bag')), '{bag frames skipped seconds}');
  });

  it('of export, and those of the objects file', () => {
    const [run, objectsPath] = [getStoredPath('run'), createPath('objects.json')];
    assert.equal(getKeys('export', run, objectsPath), '{file objects}');
    assert.equal(
      formatKeys(JSON.parse(readFileSync(objectsPath, 'utf8'))),
      '{version labelSet objects{id class label confidence centerM sizeM yawRad}}',
    );
    assert.equal(getKeys('export', run, createPath('cloud.ply')), '{file points}');
    assert.equal(
      getKeys('export', run, createPath('grid.yaml'), '--floor-z', '0'),
      '{file image width height floorZM freeM2 knownM2}',
    );
  });

  it('of simulate', () => {
    const flags = ['--size', '32x32', '--frames', '3', '--out', createPath('bag')];
    assert.equal(getKeys('simulate', ...flags), '{bag frames tours events seconds}');
    const record = serializeSimulation('bag', 1, 1, [{ kind: 'jump', endIndex: 1 }], 1);
    assert.equal(formatKeys(record.events), '{kind endIndex}');
  });

  it('of segment, fit and doctor', () => {
    const result = { imageCount: 1, labelSet: LABEL_SETS.nyu13 };
    assert.equal(
      formatKeys(serializeSegmentation('out', { ...result, deviceDescription: 'cpu' })),
      '{images out device classes{id name}}',
    );
    assert.equal(
      formatKeys(serializeTraining('out', { ...result, annotationFormat: 'COCO', validation: null })),
      '{model stills format classes{id name} validation}',
    );
    const checks = [{ name: 'Node', state: 'missing', found: 'none', fix: 'Install it.' }];
    assert.equal(formatKeys(serializeChecks(checks, false)), '{ready checks{name state found fix}}');
  });
});
