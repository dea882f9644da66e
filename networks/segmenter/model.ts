// Reads and writes the model directory of `semfuse fit`. docs/models.md describes each field.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isTemporaryName, writeFileAtomically } from '../../core/io/atomic-file.js';
import { UserError } from '../../core/runtime/errors.js';
import { createLabelSet } from '../../core/labels/label-sets.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { readBytes, readJson } from '../../core/io/text-file.js';
import { MODEL_MANIFEST_FILE } from './manifest.js';
import { encodeSafetensors, readSafetensors } from '../checkpoints/safetensors.js';
import { readLinearLayer, type LinearLayer } from '../checkpoints/tensors.js';
import { BACKBONES } from './dinov2.js';
import {
  deserializeModelSize,
  getWeightsFileName,
  modelRecordSchema,
  serializeModel,
  type ValidationRecord,
} from './model-record.js';
import { MODEL_SIZES, type ModelSize, type ModelSizeName } from './model-sizes.js';

/** A two-layer MLP with a ReLU that maps a patch's features to class logits. */
export interface SegmentationHead {
  readonly hidden: LinearLayer;
  readonly scores: LinearLayer;
}

export interface Dinov2Model extends ModelSize {
  readonly head: SegmentationHead;
  readonly labelSet: LabelSet;
  /** The class id of each output channel of the head. */
  readonly channelIds: readonly number[];
}

export const CUSTOM_LABEL_SET_NAME = 'own';

const computeSha256 = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex');

/** Whether `name` may be left over from an interrupted `writeDinov2Model`, unless the manifest references it. */
export const isOrphanedModelFile = (name: string): boolean =>
  /^head-[0-9a-f]{8}\.safetensors$/.test(name) || (isTemporaryName(name) && /^(head-|model\.json)/.test(name));

export async function readDinov2Model(directory: string): Promise<Dinov2Model> {
  const path = join(directory, MODEL_MANIFEST_FILE);
  const manifest = await readJson(path, modelRecordSchema);
  const { hiddenUnits, classes, headSha256 } = manifest;
  const size = deserializeModelSize(manifest);
  const weightsPath = join(directory, getWeightsFileName(manifest));
  if (!existsSync(weightsPath))
    throw new UserError(`${directory} is not a model: it lacks ${getWeightsFileName(manifest)}`);
  if (computeSha256(await readBytes(weightsPath)) !== headSha256) {
    throw new UserError(
      `${weightsPath} is damaged or belongs to another model: its SHA-256 does not match headSha256 in ${MODEL_MANIFEST_FILE}`,
    );
  }
  const weights = await readSafetensors(weightsPath);
  const head = {
    hidden: readLinearLayer(weights, 'hidden', hiddenUnits, size.blocks.length * BACKBONES[size.backbone].channels),
    scores: readLinearLayer(weights, 'scores', classes.length, hiddenUnits),
  };
  return { ...size, head, ...createLabelSet(CUSTOM_LABEL_SET_NAME, classes) };
}

export async function readBundledModel(name: ModelSizeName): Promise<Dinov2Model> {
  const size = MODEL_SIZES[name];
  const directory = new URL(`../../../networks/segmenter/heads/${size.backbone}`, import.meta.url);
  return { ...(await readDinov2Model(fileURLToPath(directory))), ...size };
}

/**
 * Writes `model` atomically: the weights file is named by its hash and the manifest is written last, so an interruption
 * leaves either the previous or the new model. Deletes only previous weights and temporary files.
 */
export async function writeDinov2Model(
  directory: string,
  model: Dinov2Model,
  validation: ValidationRecord | null,
): Promise<void> {
  const { head, labelSet, channelIds } = model;
  const getLayerTensors = (name: keyof SegmentationHead) => {
    const { weight, bias } = head[name];
    return {
      [`${name}.weight`]: { shape: [bias.length, weight.length / bias.length], data: weight },
      [`${name}.bias`]: { shape: [bias.length], data: bias },
    };
  };
  const weights = encodeSafetensors({ ...getLayerTensors('hidden'), ...getLayerTensors('scores') }, 'BF16');
  const channelClasses = channelIds.map((id) => labelSet.classes.find((labelClass) => labelClass.id === id));
  const manifest = serializeModel(model, head.hidden.bias.length, channelClasses, computeSha256(weights), validation);
  const path = join(directory, MODEL_MANIFEST_FILE);
  const previousWeightsName = await readJson(path, modelRecordSchema).then(getWeightsFileName, () => undefined);
  await mkdir(directory, { recursive: true });
  await writeFileAtomically(join(directory, getWeightsFileName(manifest)), weights);
  await writeFileAtomically(path, `${JSON.stringify(manifest, undefined, 2)}\n`);
  for (const name of await readdir(directory))
    if (name !== getWeightsFileName(manifest) && (name === previousWeightsName || isOrphanedModelFile(name)))
      await rm(join(directory, name));
}
