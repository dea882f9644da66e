import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UserError } from '../../core/runtime/errors.js';
import { getSyntheticTensor } from '../../networks/checkpoints/synthetic-weights.js';
import type { TensorReader } from '../../networks/checkpoints/tensors.js';
import { readTorchFile } from '../../networks/checkpoints/torch-file.js';
import { SYNTHETIC_WEIGHTS } from '../settings.js';

const CHECKPOINT_FILES = ['scannet5_model.pth', 'scannet5_model2dfixed.pth', 'scannet5_model2d.pth'];
/** The last checkpoint file contains ENet's modules from this index on, renumbered from 0. */
const FIRST_FINE_TUNED_MODULE = 18;

const WEIGHTS_HINT = `Pass --weights DIRECTORY, which must contain ${CHECKPOINT_FILES.join(', ')}.\nThey were published in models/scannetv2/ of http://kaldir.vc.in.tum.de/adai/3DMV/models.zip, under CC BY-NC-SA 4.0.`;

/** Loads the joint network and ENet. `weights` is the directory of the published checkpoints, or any file in it. */
export async function load3dmvCheckpoints(
  weights: string | undefined,
): Promise<{ joint: TensorReader; enet: TensorReader }> {
  if (weights === undefined)
    throw new UserError(`3dmv needs trained weights, which semfuse does not include. ${WEIGHTS_HINT}`);
  if (weights === SYNTHETIC_WEIGHTS) return { joint: getSyntheticTensor, enet: getSyntheticTensor };
  if (!existsSync(weights)) throw new UserError(`${weights} does not exist. ${WEIGHTS_HINT}`);
  const paths = CHECKPOINT_FILES.map((name) =>
    join(statSync(weights).isDirectory() ? weights : dirname(weights), name),
  );
  const missing = paths.find((path) => !existsSync(path));
  if (missing) throw new UserError(`${missing} does not exist. ${WEIGHTS_HINT}`);

  const [joint, frozen, fineTuned] = await Promise.all(
    paths.map(async (path) => (await readTorchFile(path)).checkpoint),
  );
  const enet: TensorReader = (name, shape) => {
    const module = parseInt(name) - FIRST_FINE_TUNED_MODULE;
    return module < 0 ? frozen(name, shape) : fineTuned(name.replace(/^\d+/, String(module)), shape);
  };
  return { joint, enet };
}
