import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createTempDirectory } from '../../testing/support.js';
import { OnnxGraphBuilder } from '../onnx/graph.js';

export const getTestModelPath = (name) =>
  fileURLToPath(new URL(`../../../networks/segmenter/test-models/${name}`, import.meta.url));

/** Writes a model directory whose output is `build(graph)`. The default input is 32 x 24, with values in [0, 1]. */
export function createModelDirectory(build, { input = {}, ...fields }, element = 'float32') {
  const [directory, graph] = [createTempDirectory(), new OnnxGraphBuilder()];
  graph.addOutput('out', build(graph), element);
  writeFileSync(join(directory, 'model.onnx'), graph.encode());
  const manifest = { version: 1, input: { width: 32, height: 24, mean: 0, std: 1, ...input }, ...fields };
  writeFileSync(join(directory, 'model.json'), JSON.stringify(manifest));
  return directory;
}

/** Writes an RGB-D model that predicts its last class up to a depth of `thresholdM`, and the previous class beyond. */
export function createDepthThresholdModel(classCount, thresholdM, names = ['far', 'near']) {
  const weights = new Float32Array(4 * classCount);
  const biases = new Float32Array(classCount).fill(-50, 0, classCount - 2);
  [weights[4 * classCount - 1], biases[classCount - 1]] = [-50, 50 * thresholdM];
  const classes = [...Array.from({ length: classCount - 2 }, (_, index) => `class ${index}`), ...names];
  return createModelDirectory(
    (graph: OnnxGraphBuilder) =>
      graph.addOp('Conv', [
        graph.addInput('rgbd'),
        graph.addConstant(weights, [classCount, 4, 1, 1]),
        graph.addConstant(biases),
      ]),
    { name: 'ranges', licence: 'CC0', depth: { unitsPerM: 1 }, classes },
  );
}
