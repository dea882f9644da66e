// Converts the configuration files of a Hugging Face export to a manifest.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import { readJson } from '../../core/io/text-file.js';
import { MODEL_MANIFEST_FILE, onnxManifestSchema, type OnnxManifest } from './manifest.js';

export const HF_FILES = { config: 'config.json', preprocessor: 'preprocessor_config.json', card: 'README.md' };
/** Paths of the float32 graph in optimum and Transformers.js exports. */
export const HF_GRAPH_PATHS = ['model.onnx', 'onnx/model.onnx'];

const MASK_CLASSIFICATION_MODEL_PATTERN = /mask2?former|oneformer|eomt|detr|^sam/;
/** Indexed by Pillow's resampling code. */
const INTERPOLATIONS = ['nearest', 'lanczos3', 'linear', 'cubic'] as const;
/** Most encoders have an output stride of 2⁵. */
const DEFAULT_SIZE_DIVISOR = 32;

const configSchema = z.object({
  model_type: z.string().default(''),
  id2label: z.record(z.string(), z.string()).optional(),
});
const sizeSchema = z.union(
  [z.number(), z.object({ width: z.number(), height: z.number() }), z.object({ shortest_edge: z.number() })],
  'expected a number, a height and width, or a shortest_edge',
);
const flagSchema = z.boolean().nullish();
const perChannelSchema = z.union([z.number(), z.array(z.number())]).nullish();
const preprocessorSchema = z.object({
  size: sizeSchema,
  crop_size: sizeSchema.nullish(),
  do_center_crop: flagSchema,
  size_divisor: z.number().nullish(),
  resample: z.int().nullish(),
  do_rescale: flagSchema,
  rescale_factor: z.number().nullish(),
  do_normalize: flagSchema,
  image_mean: perChannelSchema,
  image_std: perChannelSchema,
  do_flip_channel_order: flagSchema,
  do_flip_channels: flagSchema,
  do_reduce_labels: flagSchema,
  reduce_labels: flagSchema,
});

export function createMissingGraphError(name: string): UserError {
  return new UserError(
    `${name} has no ${HF_GRAPH_PATHS.join(' or ')}. Create one with\n  optimum-cli export onnx --model ${name} my-model\nand pass --model my-model`,
  );
}

/** Returns `id2label`. Rejects models that are not per-pixel classifiers, so call it before downloading weights. */
export async function readHfLabels(directory: string, name: string): Promise<Record<string, string>> {
  const { model_type: type, id2label } = await readJson(join(directory, HF_FILES.config), configSchema);
  if (MASK_CLASSIFICATION_MODEL_PATTERN.test(type)) {
    throw new UserError(
      `${name} is a ${type} model, which outputs masks instead of per-pixel class scores. Use a model such as SegFormer, UPerNet, DPT or BEiT, or export it with its masks merged and write a ${MODEL_MANIFEST_FILE}`,
    );
  }
  if (!id2label) throw new UserError(`${name} is not a segmenter: its ${HF_FILES.config} has no id2label`);
  return id2label;
}

/** Reads the license from the model card's front matter. */
async function readLicense(directory: string): Promise<string | undefined> {
  const card = await readFile(join(directory, HF_FILES.card), 'utf8').catch(() => '');
  const getField = (key: string) => new RegExp(`^${key}:[\\s"'-]*([^"'\\r\\n]{1,100})`, 'm').exec(card)?.[1];
  return getField('license_name') ?? getField('license')?.replace(/^other$/, 'other (see its model card)');
}

export async function readHfExport(directory: string, name: string): Promise<OnnxManifest> {
  const labels = await readHfLabels(directory, name);
  const path = join(directory, HF_FILES.preprocessor);
  if (!existsSync(path))
    throw new UserError(`${name} has no ${HF_FILES.preprocessor}, which specifies the image preprocessing`);
  const preprocessor = await readJson(path, preprocessorSchema);

  // `reduce_labels` drops label 0 from the training masks without reordering channels; `id2label` may then be 1-based.
  const firstLabelId = Number(
    (preprocessor.do_reduce_labels ?? preprocessor.reduce_labels ?? false) && !('0' in labels),
  );
  const classes = Object.keys(labels).map((_, channel) => labels[firstLabelId + channel]);
  const missingIndex = classes.findIndex((label) => label === undefined);
  if (missingIndex >= 0)
    throw new UserError(`id2label in the ${HF_FILES.config} of ${name} lacks ${firstLabelId + missingIndex}`);

  // A center crop would leave the image borders unlabeled, so the entire image is resized to the crop size instead.
  const targetSize = (preprocessor.do_center_crop && preprocessor.crop_size) || preprocessor.size;
  const createSquareSize = (side: number) => ({ width: side, height: side });
  const sizing =
    typeof targetSize === 'number'
      ? createSquareSize(targetSize)
      : 'shortest_edge' in targetSize
        ? {
            ...createSquareSize(targetSize.shortest_edge),
            resize: 'cover',
            multipleOf: preprocessor.size_divisor ?? DEFAULT_SIZE_DIVISOR,
          }
        : targetSize;
  const shouldNormalize = preprocessor.do_normalize ?? Boolean(preprocessor.image_mean);
  const parsed = onnxManifestSchema.safeParse({
    version: 1,
    licence: await readLicense(directory),
    onnx: HF_GRAPH_PATHS.find((graph) => existsSync(join(directory, graph))),
    input: {
      ...sizing,
      interpolation: INTERPOLATIONS[preprocessor.resample ?? 2],
      channels: (preprocessor.do_flip_channel_order ?? preprocessor.do_flip_channels) ? 'bgr' : 'rgb',
      scale: preprocessor.do_rescale === false ? 1 : (preprocessor.rescale_factor ?? undefined),
      mean: shouldNormalize ? preprocessor.image_mean : 0,
      std: shouldNormalize ? preprocessor.image_std : 1,
    },
    classes,
  });
  if (parsed.success) return parsed.data;
  const [{ path: field, message }] = parsed.error.issues;
  throw new UserError(`cannot use the configuration of ${name}: ${[...field, message].join(': ')}`);
}
