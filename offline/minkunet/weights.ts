import { basename } from 'node:path';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { downloadToCache, type HubFile } from '../../networks/checkpoints/download.js';
import { getSyntheticTensor } from '../../networks/checkpoints/synthetic-weights.js';
import { readTorchFile } from '../../networks/checkpoints/torch-file.js';
import { SYNTHETIC_WEIGHTS, type MethodSettings } from '../settings.js';
import type { SparseNetwork } from '../sparse/layers.js';
import { buildMinkowskiNetwork, type KernelOrder } from './minkowski.js';
import { buildPonderNetwork } from './ponder.js';

/** No checksum is known for this file. The checkpoint reader executes no code and validates every tensor's shape. */
const PONDER_CHECKPOINT: HubFile = {
  repository: 'HaoyiZhu/PonderV2',
  revision: 'main',
  name: 'checkpoints/ponderv2-ppt-ft-semseg-scannet.pth',
};

const HYBRID_FILES = ['MinkUNet34C-train-conv1-5.pth', 'Mink16UNet34C_ScanNet.pth'];

const MISSING_WEIGHTS_MESSAGE = `minkunet needs trained weights, which semfuse does not include. Pass one of:
  --weights ponderv2   downloads ${PONDER_CHECKPOINT.name} from huggingface.co/${PONDER_CHECKPOINT.repository}
  --weights FILE       MinkUNet34C's weights.pth, ${HYBRID_FILES.join(' or ')},
                       published at https://node1.chrischoy.org/data/publications/minknet/, which is no longer online
All were trained on ScanNet, whose terms of use are for research only.`;

/** Both kernel orders have the same tensor shapes, so the wrong order would silently produce invalid labels. */
function inferKernelOrder(path: string, isPlainStateDict: boolean): KernelOrder {
  if (HYBRID_FILES.includes(basename(path))) return 'hybrid';
  if (isPlainStateDict) return 'cube';
  throw new UserError(
    `${path} does not specify its kernel offset order. Pass --kernel-order hybrid if it was trained with ` +
      'SpatioTemporalSegmentation on MinkowskiEngine 0.4 or older, and otherwise --kernel-order cube.',
  );
}

/** Loads the network specified by `weights`. The architecture is detected from the tensor names. */
export async function loadSparseNetwork(
  { weights, kernelOrder }: Pick<MethodSettings, 'weights' | 'kernelOrder'>,
  reporter: Reporter,
): Promise<SparseNetwork> {
  if (weights === undefined) throw new UserError(MISSING_WEIGHTS_MESSAGE);
  if (weights === SYNTHETIC_WEIGHTS) return buildMinkowskiNetwork(getSyntheticTensor, kernelOrder);
  const path = weights === 'ponderv2' ? await downloadToCache(PONDER_CHECKPOINT, reporter) : weights;
  const file = await readTorchFile(path);
  if (file.getTensorShape('backbone.conv_input.conv.weight')) {
    reporter.info(`Weights:  PonderV2, from ${path}`);
    return buildPonderNetwork(file.checkpoint);
  }
  const stemShape = file.getTensorShape('conv0p1s1.kernel');
  if (!stemShape)
    throw new UserError(`${path} is neither MinkUNet34C nor PonderV2: it has no tensor named conv0p1s1.kernel`);
  const order = kernelOrder ?? inferKernelOrder(path, file.isPlainStateDict);
  reporter.info(`Weights:  MinkUNet34C in ${order} order, from ${path}`);
  return buildMinkowskiNetwork(file.checkpoint, order, stemShape[0] === 3 ** 3 ? 3 : 5);
}
