import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeColorImage, decodeScalarImage } from '../../core/io/images.js';
import { readNpy } from '../../core/io/npy.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { computeMaxAbsError } from '../max-error.fixture.js';
import type { OnnxGraphBuilder } from '../onnx/graph.js';
import { sampleLabels } from './sample-labels.js';
import { createModelDirectory, getTestModelPath } from './onnx-model.fixture.js';
import { createPixelClassifier, openSegmentationNetwork } from './open-network.js';

const openModel = (model) => openSegmentationNetwork({ model, device: 'cpu' }, SILENT_REPORTER);
const assertRejected = (model, message) => assert.rejects(openModel(model), { name: 'UserError', message });

async function labelImage(model, color, depth?, classes?) {
  const network = await openModel(model);
  const classifier = await createPixelClassifier(network, classes);
  const segmentation = await classifier.classify(await network.computeScores(color, depth));
  await Promise.all([network.close(), classifier.close()]);
  return { ...sampleLabels(segmentation, color.width, color.height), segmentation };
}

describe('an ONNX model with a manifest', () => {
  const classes = ['red', 'green', 'blue'];
  const addImageInput = (graph: OnnxGraphBuilder) => graph.addInput('image');
  /** The top half is red; the bottom half is green on the left and blue on the right. */
  const [width, height] = [96, 32];
  const getPrimaryChannel = (pixel) => (pixel < (width * height) / 2 ? 0 : pixel % width < width / 2 ? 1 : 2);
  const color = {
    width,
    height,
    data: new Uint8Array(3 * width * height).map((_, i) => (getPrimaryChannel(Math.floor(i / 3)) === i % 3 ? 255 : 0)),
  };
  const sampleRegions = ({ data }) =>
    [12 * width + 2, 13 * width - 3, 19 * width + 42, 19 * width + 53].map((index) => data[index]);

  const ids = (graph: OnnxGraphBuilder) => graph.addOp('ArgMax', [addImageInput(graph)], { axis: 1, keepdims: 0 });
  const addStridedPool = (graph: OnnxGraphBuilder) =>
    graph.addOp('AveragePool', [addImageInput(graph)], { kernel_shape: [2, 2], strides: [2, 2] });
  const variants = {
    planes: [addImageInput, {}],
    'pixels, padded': [addImageInput, { input: { layout: 'nhwc', resize: 'pad' }, output: { layout: 'nhwc' } }],
    'a stride, padded': [addStridedPool, { input: { resize: 'pad', width: 48, height: 48 } }],
    'any size': [addStridedPool, { input: { resize: 'cover', multipleOf: 8 } }],
    probabilities: [
      (graph: OnnxGraphBuilder) => graph.addOp('Softmax', [addImageInput(graph)], { axis: 1 }),
      { output: { kind: 'probabilities' } },
    ],
    'ids, padded': [ids, { input: { resize: 'pad' }, output: { kind: 'ids' } }, 'int64'],
  };
  for (const [name, [build, fields, element]] of Object.entries(variants)) {
    it(`labels each image region correctly with ${name}`, async () => {
      assert.deepEqual(
        sampleRegions(await labelImage(createModelDirectory(build, { classes, ...fields }, element), color)),
        [1, 1, 2, 3],
      );
    });
  }

  it("applies the manifest's channel order, scale and normalization to color and depth", async () => {
    const input = { width: 2, height: 1, channels: 'bgr', scale: 2, mean: [1, 2, 3], std: [1, 2, 4] };
    const depth = { unitsPerM: 1000, mean: 500, std: 250, missing: -9 };
    const concatenateInputs = (graph: OnnxGraphBuilder) =>
      graph.addOp('Concat', [addImageInput(graph), graph.addInput('range')], { axis: 1 });
    const pixels = { width: 2, height: 1, data: Uint8Array.of(10, 20, 30, 40, 50, 60) };
    for (const [build, name] of [[addImageInput], [concatenateInputs, 'range']]) {
      const network = await openModel(
        createModelDirectory(build, { input, depth: { ...depth, name }, classes: [...classes, 'far'] }),
      );
      const { data } = await network.computeScores(pixels, { width: 2, height: 1, data: Float32Array.of(2, NaN) });
      assert.deepEqual([...data], [59, 119, 19, 49, 4.25, 19.25, 6, -9]);
      await assert.rejects(network.computeScores(pixels), /needs depth/);
    }
  });

  it('leaves background and unrequested classes unlabeled, and sums channels with the same name', async () => {
    const labelWithClasses = (names, requestedClasses?) =>
      labelImage(createModelDirectory(addImageInput, { classes: names }), color, undefined, requestedClasses);
    assert.deepEqual(sampleRegions(await labelWithClasses([null, 'a', 'b'])), [0, 0, 1, 2]);
    assert.deepEqual(sampleRegions(await labelWithClasses(['a', '__background__', 'b'])), [1, 1, 0, 2]);
    const classesPath = join(createTempDirectory(), 'classes.json');
    writeFileSync(classesPath, '{ "classes": ["blue"] }');
    assert.deepEqual(sampleRegions(await labelWithClasses(classes, classesPath)), [0, 0, 0, 1]);
    assert.deepEqual(sampleRegions(await labelWithClasses(['Person', 'road', 'couch'], 'nyu40')), [31, 31, 0, 6]);
    const merged = await labelWithClasses(['a', 'b', 'a']);
    assert.deepEqual(sampleRegions(merged), [1, 1, 2, 1]);
    assert.ok(Math.abs((merged.segmentation.data[0] & 0xffff) / 0xffff - (Math.E + 1) / (Math.E + 2)) < 1e-3);
    await assert.rejects(
      labelWithClasses(classes, 'nyu40'),
      /cannot be given as nyu40: it has none of them, such as "red"/,
    );
  });

  it('is rejected at startup with a message that names the mismatch', async () => {
    const addTwoInputs = (graph: OnnxGraphBuilder) =>
      graph.addOp('Add', [addImageInput(graph), graph.addInput('range')]);
    const addLogOfNegative = (graph: OnnxGraphBuilder) =>
      graph.addOp('Log', [graph.addOp('Neg', [addImageInput(graph)])]);
    for (const [build, fields, message, element] of [
      [addImageInput, { classes: ['a', 'b'] }, /does not match .*model.json: .* has 3 classes, and 2 are listed/],
      [addImageInput, { output: { layout: 'nhwc' } }, /has 32 classes, and 3 are listed. Check output.layout/],
      [addImageInput, { input: { name: 'x' } }, /no input "x", only image/],
      [addImageInput, { output: { name: 'y' } }, /no output "y", only out/],
      [addImageInput, { depth: { name: 'range', unitsPerM: 1 } }, /no input "range"/],
      [addTwoInputs, {}, /also needs the input "range"/],
      [addImageInput, { output: { kind: 'probabilities' } }, /does not sum to 1/],
      [variants.probabilities[0], {}, /outputs probabilities/],
      [ids, {}, /int64 \[1, 24, 32\].*set output.kind to "ids"/, 'int64'],
      [
        ids,
        { classes: ['a', 'b'], output: { kind: 'ids' } },
        /outputs the id 2, and the 2 classes are 0 to 1/,
        'int64',
      ],
      [addLogOfNegative, {}, /contains NaN/],
      [
        (graph: OnnxGraphBuilder) => graph.addOp('Reshape', [addImageInput(graph), graph.addInt64Constant(1, 3, 5, 5)]),
        {},
        /fails on an image of that size/,
      ],
      [addImageInput, { input: { means: 0 } }, /model.json: input: Unrecognized key: "means"/],
      [addImageInput, { classes: 'coco' }, /classes: expected a list, or one of nyu40/],
      [addImageInput, { version: 2 }, /reads only version 1/],
      [addImageInput, { onnx: 'gone.onnx' }, /gone.onnx, which does not exist/],
      [addImageInput, { onnx: 'model.json' }, /cannot load .*model.json: /],
    ]) {
      await assertRejected(createModelDirectory(build, { classes, ...fields }, element), message);
    }
    const exported = { onnx: getTestModelPath('segformer/model.onnx'), input: { layout: 'nhwc' }, classes };
    await assertRejected(
      createModelDirectory(addImageInput, exported),
      /has the shape \[batch_size, 3, height, width\].* give \[1, 24, 32, 3\]/,
    );
  });
});

describe("a SegFormer that PyTorch exported in Hugging Face's layout", () => {
  function copyModel(file?, fields?) {
    const directory = createTempDirectory();
    cpSync(getTestModelPath('segformer'), directory, { recursive: true });
    if (file) {
      const path = join(directory, `${file}.json`);
      writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...fields }));
    }
    return directory;
  }

  it("matches PyTorch's logits and labels, and uses the model's class names", async () => {
    const [directory, testImage] = [
      getTestModelPath('segformer'),
      await decodeColorImage(getTestModelPath('picture.png')),
    ];
    const network = await openModel(directory);
    const expected = (await readNpy(getTestModelPath('logits.npy'))).data;
    const maxError =
      computeMaxAbsError(expected, (await network.computeScores(testImage)).data) / Math.max(...expected);
    const [actualLabels, expectedLabels] = [
      await labelImage(directory, testImage),
      await decodeScalarImage(getTestModelPath('labels.png')),
    ];
    const agreement =
      actualLabels.data.filter((id, index) => id === expectedLabels.data[index]).length / actualLabels.data.length;
    console.log(
      `      logits within ${(100 * maxError).toFixed(1)} % of the largest; ${(100 * agreement).toFixed(1)} % of labels alike`,
    );
    assert.ok(maxError < 0.05 && agreement > 0.97 && new Set(expectedLabels.data).size === 6);
    assert.deepEqual(
      network.labelSet.classes.map(({ name }) => name),
      ['wall', 'Floor, flooring', 'bed', 'pallet', '<b>R&D</b> "rig"', '=1+1'],
    );
  });

  it("reads each size format, the Transformers.js layout and the model card's license", async () => {
    const testImage = await decodeColorImage(getTestModelPath('picture.png'));
    for (const [fields, size] of [
      [{ size: 128, do_rescale: undefined, rescale_factor: undefined }, [32, 32]],
      [{ size: { shortest_edge: 96 } }, [32, 24]],
      [{ size: { shortest_edge: 96 }, do_center_crop: true, crop_size: { height: 64, width: 64 } }, [16, 16]],
    ]) {
      const { width, height } = await (
        await openModel(copyModel('preprocessor_config', fields))
      ).computeScores(testImage);
      assert.deepEqual([width, height], size);
    }
    const computeScoresWith = async (fields) =>
      (await (await openModel(copyModel('preprocessor_config', fields))).computeScores(testImage)).data;
    const raw = await computeScoresWith({ do_rescale: false, image_mean: 0, image_std: 255 });
    assert.ok(computeMaxAbsError(raw, await computeScoresWith({ do_normalize: false })) < 1e-3);

    const directory = copyModel();
    mkdirSync(join(directory, 'onnx'));
    for (const name of ['model.onnx', 'model.onnx_data'])
      renameSync(join(directory, name), join(directory, 'onnx', name));
    writeFileSync(join(directory, 'README.md'), '---\r\ntags: [vision]\r\nlicense: cc-by-nc-4.0\r\n---\r\n');
    for (const model of [directory, join(directory, 'onnx/model.onnx')])
      assert.equal((await openModel(model)).license, 'cc-by-nc-4.0');
  });

  it('rejects unsupported or incomplete exports with the cause', async () => {
    await assertRejected(copyModel('config', { model_type: 'mask2former' }), /mask2former model, which outputs masks/);
    await assertRejected(
      copyModel('config', { id2label: { 0: 'a', 1: 'b' } }),
      /its config.json.* 6 classes, and 2 are listed/,
    );
    await assertRejected(copyModel('config', { id2label: { 0: 'a', 2: 'b' } }), /id2label .* lacks 1/);
    const withoutGraph = copyModel();
    rmSync(join(withoutGraph, 'model.onnx'));
    await assertRejected(withoutGraph, /has no model.onnx.*\n.*optimum-cli export onnx/);
    await assertRejected(createTempDirectory(), /is not a model: expected a directory/);
  });
});

describe("3DMV's ENet as a segmenter", () => {
  it('exceeds 60 % ScanNet20 pixel accuracy on a real image, and reports its license', async function () {
    const model = requireTestData(this, 'checkpoints/scannetv2_enet.pth');
    const { license, labelSet } = await openModel(model);
    assert.deepEqual([license.slice(0, 11), labelSet.name], ['CC BY-NC-SA', 'scannet20']);
    const { data } = await labelImage(model, await decodeColorImage(requireTestData(this, 'nyuv2/train/rgb/0003.jpg')));
    const groundTruth = (await decodeScalarImage(requireTestData(this, 'nyuv2/train/label40/0003.png'))).data;
    const ids = new Set(labelSet.classes.map(({ id }) => id));
    const accuracy =
      groundTruth.filter((id, index) => id === data[index]).length / groundTruth.filter((id) => ids.has(id)).length;
    assert.ok(accuracy > 0.6, String(accuracy));
    await assertRejected(
      requireTestData(this, 'checkpoints/aliked-t16.pth'),
      /the only .pth that --model takes is 3DMV's ENet/,
    );
  });
});
