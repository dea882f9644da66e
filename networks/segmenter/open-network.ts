// Resolves the value of --model to an open segmentation network.
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import { readJson } from '../../core/io/text-file.js';
import { assertLabelSetMappable } from '../../core/labels/label-mapping.js';
import { readLabelSet } from '../../core/io/label-set-file.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { PixelClassifier } from './classifier.js';
import { readEnetModel } from './enet-model.js';
import { openDinov2Network } from './dinov2-network.js';
import { HF_FILES, createMissingGraphError, readHfExport } from './hf-export.js';
import { getHubModelDirectory, HUB_REPOSITORY_PATTERN } from './hub.js';
import { MODEL_MANIFEST_FILE, onnxManifestSchema } from './manifest.js';
import type { SegmentationNetwork, NetworkSettings } from './network.js';
import { openOnnxNetwork, type OnnxModel } from './onnx-network.js';

const BUILT_IN_MODELS = ['default', 'fast', 'balanced', 'accurate'];

const hasFile = (directory: string, file: string) => existsSync(join(directory, file));
const hasModelConfig = (directory: string) =>
  hasFile(directory, MODEL_MANIFEST_FILE) || hasFile(directory, HF_FILES.config);

/** `graphOverride` replaces the directory's default ONNX file, for example with a quantized one. */
async function readOnnxModel(directory: string, name: string, graphOverride?: string): Promise<OnnxModel> {
  const hasManifest = hasFile(directory, MODEL_MANIFEST_FILE);
  const path = join(directory, MODEL_MANIFEST_FILE);
  const manifest = hasManifest ? await readJson(path, onnxManifestSchema) : await readHfExport(directory, name);
  const graph = graphOverride ?? resolve(directory, manifest.onnx);
  if (!existsSync(graph))
    throw hasManifest
      ? new UserError(`${path} describes ${graph}, which does not exist`)
      : createMissingGraphError(name);
  return {
    graph,
    manifest: { ...manifest, name: manifest.name ?? (name === directory ? basename(resolve(directory)) : name) },
    manifestSource: hasManifest ? path : `its ${HF_FILES.config} and ${HF_FILES.preprocessor}`,
  };
}

/** Downloads any uncached files, validates the model and runs one warm-up inference. */
export async function openSegmentationNetwork(
  settings: NetworkSettings,
  reporter: Reporter,
): Promise<SegmentationNetwork> {
  const { model } = settings;
  if (BUILT_IN_MODELS.includes(model)) return openDinov2Network(settings, reporter);
  if (!existsSync(model)) {
    // Do not send a mistyped local path to the hub.
    if (HUB_REPOSITORY_PATTERN.test(model) && !existsSync(dirname(model)) && !/\.(onnx|pth|json)$/.test(model)) {
      return openOnnxNetwork(await readOnnxModel(await getHubModelDirectory(model, reporter), model), settings);
    }
    throw new UserError(
      `${model} is not a model: there is no such path. Pass ${BUILT_IN_MODELS.join(', ')}, a model directory, or a Hugging Face repository as owner/name`,
    );
  }
  const isDirectory = statSync(model).isDirectory();
  if (!isDirectory && extname(model) === '.pth') return openOnnxNetwork(await readEnetModel(model), settings);

  const parentDirectory = dirname(model);
  const directory = isDirectory
    ? model
    : basename(parentDirectory) === 'onnx' && !hasModelConfig(parentDirectory)
      ? dirname(parentDirectory)
      : parentDirectory;
  const isGraph = !isDirectory && extname(model) === '.onnx';
  if (
    !hasModelConfig(directory) ||
    !(isDirectory || isGraph || [MODEL_MANIFEST_FILE, HF_FILES.config].includes(basename(model)))
  ) {
    throw new UserError(
      `${model} is not a model: expected a directory or ONNX file with a ${MODEL_MANIFEST_FILE}, or with Hugging Face's ${HF_FILES.config} (see docs/models.md)`,
    );
  }
  const fields = hasFile(directory, MODEL_MANIFEST_FILE)
    ? await readJson(join(directory, MODEL_MANIFEST_FILE), z.looseObject({}))
    : {};
  if ('backbone' in fields) return openDinov2Network({ ...settings, model: directory }, reporter);
  return openOnnxNetwork(await readOnnxModel(directory, directory, isGraph ? model : undefined), settings);
}

/** Creates the classifier for `network`. `classes` is the value of `--classes`; the default is the network's set. */
export async function createPixelClassifier(
  network: SegmentationNetwork,
  classes: string | undefined,
): Promise<PixelClassifier> {
  const labelSet = classes === undefined ? network.labelSet : await readLabelSet(classes);
  assertLabelSetMappable(network.labelSet, labelSet);
  return new PixelClassifier(network, labelSet);
}

/** Formats the startup log line with the model's name, classes and license. */
export function describeModel(
  { name, license, labelSet: networkLabelSet, depth }: SegmentationNetwork,
  { labelSet }: PixelClassifier,
): string {
  const classes = `${networkLabelSet.classes.length} classes${networkLabelSet.name === name ? '' : ` (${networkLabelSet.name})`}`;
  const mappingNote = labelSet.name === networkLabelSet.name ? '' : `, mapped to ${labelSet.name}`;
  return `Model:    ${name}, ${depth === 'required' ? 'RGB-D, ' : ''}${classes}${mappingNote}. License: ${license}`;
}
