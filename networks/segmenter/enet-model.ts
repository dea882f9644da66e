import { isUserError, UserError } from '../../core/runtime/errors.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { addEnetEncoder, ENET_RGB_STD, ENET_RGB_MEAN } from './enet.js';
import { OnnxGraphBuilder } from '../onnx/graph.js';
import { onnxManifestSchema } from './manifest.js';
import type { OnnxModel } from './onnx-network.js';
import { readTorchFile } from '../checkpoints/torch-file.js';

const MODEL_NAME = "3DMV's ENet";
const CLASSIFIER_WEIGHT_SHAPE = [41, 128, 1, 1];

/** Loads `scannetv2_enet.pth` as a segmenter. Its channels are NYU40 ids, but only ScanNet's 20 were trained. */
export async function readEnetModel(path: string): Promise<OnnxModel> {
  const { checkpoint } = await readTorchFile(path);
  const graph = new OnnxGraphBuilder();
  try {
    const logits = graph.addOp('Conv', [
      addEnetEncoder(graph, checkpoint),
      graph.addConstant(checkpoint('26.0.weight', CLASSIFIER_WEIGHT_SHAPE), CLASSIFIER_WEIGHT_SHAPE),
    ]);
    const ids = LABEL_SETS.scannet20.classes.map(({ id }) => id);
    graph.addOutput('logits', graph.addOp('Gather', [logits, graph.addInt64Constant(...ids)], { axis: 1 }));
  } catch (error) {
    if (!isUserError(error)) throw error;
    throw new UserError(`the only .pth that --model takes is ${MODEL_NAME}; export others to ONNX. ${error.message}`);
  }
  const manifest = onnxManifestSchema.parse({
    version: 1,
    licence: 'CC BY-NC-SA 4.0, so not for commercial use',
    input: { width: 320, height: 256, mean: ENET_RGB_MEAN, std: ENET_RGB_STD },
    classes: 'scannet20',
  });
  return { graph, manifest: { ...manifest, name: MODEL_NAME }, manifestSource: 'its built-in manifest' };
}
