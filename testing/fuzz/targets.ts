// One fuzz target per parser. A target has valid `files` to mutate, optional unmodified `auxiliaryFiles`, and `read`,
// which receives `path` if set and otherwise the mutated file's path. `read` also asserts that the parsed result is
// valid.
import assert from 'node:assert/strict';
import { dirname, join } from 'node:path';
import { Packr } from 'msgpackr';
import { stringify } from 'yaml';
import { readMat5Numbers } from '../../bags/datasets/nyuv2/mat5.js';
import { findLabelTable } from '../../bags/datasets/scannet/label-table.js';
import { allocateCloud } from '../../core/geometry/cloud.js';
import { createLabelPalette } from '../../core/labels/labels.js';
import { readNpy } from '../../core/io/npy.js';
import { formatPly, readPly } from '../../core/io/ply.js';
import { IDENTITY } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { readTrajectoryFile } from '../../core/io/trajectory-file.js';
import { encodeRecord, MAGIC, readMapFile } from '../../mapping/storage/map-file.js';
import { readSafetensors } from '../../networks/checkpoints/safetensors.js';
import { readTorchFile } from '../../networks/checkpoints/torch-file.js';
import { readPickle } from '../../networks/checkpoints/pickle.js';
import { encodeLegacyCheckpoint } from '../../networks/checkpoints/torch.fixture.js';
import { splitOverrides } from '../../nodes/bus/ros-parameters.js';
import { readSceneInput } from '../../scoring/evaluation/inputs.js';
import { readBenchmarkPlan } from '../../scoring/benchmark/config.js';
import { createFoxgloveTarget } from './foxglove.js';
import { NETWORK_TARGETS } from './networks.js';
import { assertValidPose, createJsonSample, RECORDING_TARGETS } from './recordings.js';
import {
  encodePcd,
  packF32,
  packF64,
  concatBytes,
  encodeMat5,
  encodeMatVariable,
  encodeNpy,
  packU64,
  encodeZip,
} from './writers.js';

const createYamlSample = (value) => ({ value, encode: (mutated) => stringify(mutated) });

const MESH_HEADER = `element vertex 3
property double x
property double y
property double z
property int label
property float instance
element face 1
property list uchar uchar vertex_indices
end_header
`;
const MESH = `ply\nformat ascii 1.0\n${MESH_HEADER}0 0 0 1 1\n1 0 0 2 1\n0 1.5 0 2 0\n3 0 1 2\n`;
const LABEL_TABLE = 'id\traw_category\tnyu40id\n1\twall\t1\n2\toffice chair\t5\n';
const TENSOR_DATA = Float32Array.of(1, 2, 3, 4, 5, 6);

function createZipCheckpointSample(legacy) {
  const start = [0, 1, 2].reduce((byteOffset) => readPickle(legacy, byteOffset).end, 0);
  const value = {
    'net/data.pkl': legacy.subarray(start, readPickle(legacy, start).end),
    'net/data/a': packF32(...TENSOR_DATA),
  };
  return { value, encode: encodeZip };
}

function createMapRecords() {
  const surfel = new Uint8Array(16);
  const camera = { width: 4, height: 3, fx: 5, fy: 5, cx: 2, cy: 1 };
  const edges = [{ from: 0, to: 0, fromFromTo: IDENTITY, isLoop: false, slipM: 0 }];
  const keyframes = [{ mapFromCamera: IDENTITY, piece: 0 }];
  const records = [
    { type: 'header', version: 1, labelSet: { name: 'few', classes: [{ id: 1, name: 'wall', color: [1, 2, 3] }] } },
    { type: 'keyframe', id: 0, stampS: 1, camera, colorJpeg: surfel, depthPng: surfel },
    { type: 'chunk', id: 0, anchor: 0, placedAt: IDENTITY, places: surfel, looks: surfel, labels: surfel },
    { type: 'frames', frames: [{ stampS: 1, anchor: 0, anchorFromCamera: IDENTITY }] },
    { type: 'commit', keyframes, edges, chunks: [0], mainPiece: 0, isInSourceFrame: false },
  ];
  const packr = new Packr({ useRecords: false });
  return records.map((record) => packr.unpack(packr.pack(record)));
}

export const TARGETS = {
  trajectory: () => ({
    files: {
      'poses.tum': '# timestamp tx ty tz qx qy qz qw\n1.5 1 2 3 0 0.6 0 0.8\n2.5 1 2 4 0 0 0 1\n',
      'euroc.csv': '#timestamp [ns],p_RS_R_x [m],p_RS_R_y,p_RS_R_z,q_RS_w,q_RS_x,q_RS_y,q_RS_z\n15,1,2,3,1,0,0,0\n',
      'traj.txt': '0 -1 0 1 1 0 0 2 0 0 1 3 0 0 0 1\n1 0 0 1 0 1 0 2 0 0 1 3 0 0 0 1\n',
      'open3d.log': '0 0 1\n0 -1 0 1\n1 0 0 2\n0 0 1 3\n0 0 0 1\n1 1 2\n1 0 0 1\n0 1 0 2\n0 0 1 3\n0 0 0 1\n',
      'kitti.txt': '0 -1 0 1 1 0 0 2 0 0 1 3\n1 0 0 1 0 1 0 2 0 0 1 3\n',
    },
    read: async (path) =>
      (await readTrajectoryFile(path)).trajectory.toStampedPoses().forEach(({ pose }) => assertValidPose(pose)),
  }),

  ply: () => ({
    files: {
      'text.ply': MESH,
      'big.ply': concatBytes(
        `ply\nformat binary_big_endian 1.0\n${MESH_HEADER}`,
        new Uint8Array(96),
        Uint8Array.of(3, 0, 1, 2),
      ),
      'map.ply': formatPly(allocateCloud(3)),
    },
    async read(path) {
      const { positionsM, triangles } = await readPly(path);
      assert.ok(triangles.every((vertex) => 3 * vertex < positionsM.length));
    },
  }),

  pcd: () => ({
    files: Object.fromEntries(
      ['ascii', 'binary', 'binary_compressed'].map((encoding) => [
        `${encoding}.pcd`,
        encodePcd(encoding, [
          [1, 2, 3, 0xff8000, 7],
          [NaN, NaN, NaN, 0, 0],
          [4, 5, 6, 0xff, 9],
        ]),
      ]),
    ),
    async read(path) {
      const { positionsM, colors } = await readPly(path);
      assert.ok(positionsM.every(Number.isFinite) && (colors ?? positionsM).length === positionsM.length);
    },
  }),

  npy: () => ({
    files: {
      'a.npy': encodeNpy('<f4', '2, 3', packF32(...TENSOR_DATA)),
      'b.npy': encodeNpy('<f8', '3, 2', packF64(...TENSOR_DATA), 'True'),
    },
    async read(path) {
      const { shape, data } = await readNpy(path);
      assert.equal(
        data.length,
        shape.reduce((count, size) => count * size, 1),
      );
    },
  }),

  labels: () => ({
    files: {
      'ids.txt': '1001\n1001\n-1\n5002\n',
      'ids.csv': 'label\n1.0\n2.0\n',
      'masks.txt': 'm/0.txt 5 0.75\nm/0.txt 7 0.5\n',
    },
    auxiliaryFiles: { 'm/0.txt': '0\n1\n' },
    read: (path) => readSceneInput(path, SILENT_REPORTER),
  }),

  'run-folder': () => ({
    path: 'labelled',
    files: {
      'run/run.json': createJsonSample({ version: 1, settings: { classes: 'nyu13', poses: 'track' } }),
      'labelled/labels.json': createJsonSample({
        input: '/gone',
        inputFromOut: '../run',
        labelSet: 'nyu13',
        untrained: false,
      }),
    },
    auxiliaryFiles: { 'labelled/map.ply': MESH },
    read: (path) => readSceneInput(path, SILENT_REPORTER),
  }),

  'label-table': () => ({
    files: { 'table.tsv': LABEL_TABLE, 'table.csv': LABEL_TABLE.replaceAll('\t', ',') },
    read: (path) => findLabelTable(undefined, { labelTable: path }),
  }),

  'scan-objects': () => ({
    path: '.',
    files: {
      's_vh_clean_2.0.010000.segs.json': createJsonSample({ segIndices: [4, 4, 9] }),
      's.aggregation.json': createJsonSample({ segGroups: [{ objectId: 0, label: 'wall', segments: [4] }] }),
    },
    auxiliaryFiles: { 's_vh_clean_2.ply': MESH, 'scannetv2-labels.combined.tsv': LABEL_TABLE },
    read: (path) => readSceneInput(path, SILENT_REPORTER),
  }),

  mat5: () => ({
    files: {
      'splits.mat': { value: [encodeMatVariable('testNdxs', [1, 2, 9])], encode: ([variable]) => encodeMat5(variable) },
    },
    read: (path) => readMat5Numbers(path, 'testNdxs'),
  }),

  checkpoint() {
    const legacy = encodeLegacyCheckpoint({ a: { shape: [2, 3], data: TENSOR_DATA } });
    return {
      files: { 'legacy.pth': legacy, 'zip.pth': createZipCheckpointSample(legacy) },
      read: async (path) => assert.equal((await readTorchFile(path)).checkpoint('a', [2, 3]).length, 6),
    };
  },

  safetensors: () => ({
    files: {
      'head.safetensors': {
        value: { a: { dtype: 'F32', shape: [2, 3], data_offsets: [0, 24] } },
        encode: (header) =>
          concatBytes(packU64(JSON.stringify(header).length), JSON.stringify(header), packF32(...TENSOR_DATA)),
      },
    },
    read: async (path) => assert.ok((await readSafetensors(path))('a', [2, 3]).every(Number.isFinite)),
  }),

  map: () => ({
    files: {
      'map.semfuse': { value: createMapRecords(), encode: (records) => concatBytes(MAGIC, records.map(encodeRecord)) },
    },
    async read(path) {
      const { labelSet, keyframes, edges, chunks, frames } = await readMapFile(path);
      assert.ok(createLabelPalette(labelSet).length <= 3 * 2 ** 16);
      for (const item of [...keyframes, ...edges, ...chunks, ...frames])
        assertValidPose(item.mapFromCamera ?? item.fromFromTo ?? item.appliedMapFromAnchor ?? item.anchorFromCamera);
    },
  }),

  async benchmark() {
    const { METHOD_REGISTRY } = await import('../../scoring/benchmark/method-registry.js');
    const scenes = [
      { name: 'all', path: '${HERE:-.}/{scene}', list: 'list.txt', intrinsics: [500, 500, 320, 240] },
      { simulate: { rooms: 2 } },
    ];
    const methods = [
      { method: 'online', every: [5, 10], only: ['all'] },
      { name: 'M', method: 'minkunet', weights: 'formula', inputs: ['mesh', 'online'] },
    ];
    return {
      files: {
        'plan.yaml': createYamlSample({ name: 'Mine', classes: 'scannet20', scenes, methods }),
        'list.txt': 'a\nb\n',
      },
      auxiliaryFiles: { 'a/rgb.txt': '' },
      read: (path) => readBenchmarkPlan(join(dirname(path), 'plan.yaml'), METHOD_REGISTRY, {}),
    };
  },

  parameters: () => ({
    files: {
      'p.yaml': createYamlSample({
        '/**': { mapper: { ros__parameters: { every: 5, intrinsics: [1, 2.5], poses: 'given' } } },
      }),
    },
    read: (path) => splitOverrides(['--ros-args', '--params-file', path]),
  }),

  ...RECORDING_TARGETS,
  ...NETWORK_TARGETS,
  foxglove: createFoxgloveTarget,
};
