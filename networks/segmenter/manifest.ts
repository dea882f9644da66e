// The manifest (`model.json`) of an ONNX segmenter. docs/models.md describes each field.
import { z } from 'zod';
import { classListSchema, singleLineTextSchema } from '../../core/labels/label-sets.js';

export const MODEL_MANIFEST_FILE = 'model.json';
const VERSION = 1;

const sideSchema = z.int().min(1).max(4096);
const createPerChannelSchema = (elementSchema: z.ZodNumber) =>
  z.preprocess(
    (value) => (typeof value === 'number' ? [value, value, value] : value),
    z.tuple([elementSchema, elementSchema, elementSchema], 'expected a number, or one for each of three channels'),
  );
const layout = z.enum(['nchw', 'nhwc']).default('nchw');

const input = z.strictObject({
  name: z.string().optional(),
  width: sideSchema,
  height: sideSchema,
  resize: z.enum(['stretch', 'pad', 'cover']).default('stretch'),
  multipleOf: sideSchema.default(1),
  interpolation: z.enum(['linear', 'cubic', 'nearest', 'lanczos3']).default('linear'),
  layout,
  channels: z.enum(['rgb', 'bgr']).default('rgb'),
  scale: z
    .number()
    .positive()
    .default(1 / 255),
  // No defaults: incorrect normalization would silently degrade the labels.
  mean: createPerChannelSchema(z.number()),
  std: createPerChannelSchema(z.number().positive()),
});

const depth = z.strictObject({
  name: z.string().optional(),
  unitsPerM: z.number().positive(),
  mean: z.number().default(0),
  std: z.number().positive().default(1),
  missing: z.number().default(0),
});

/** The keys of `model.json` are public: never rename them. */
const manifestRecord = z.strictObject({
  version: z.literal(VERSION, `this semfuse reads only version ${VERSION}`),
  name: singleLineTextSchema.optional(),
  licence: singleLineTextSchema.default('not stated'),
  onnx: z.string().min(1).default('model.onnx'),
  input,
  depth: depth.optional(),
  output: z
    .strictObject({
      name: z.string().optional(),
      kind: z.enum(['logits', 'probabilities', 'ids']).default('logits'),
      layout,
    })
    .prefault({}),
  classes: classListSchema,
});

type PerChannel = readonly [number, number, number];
type Layout = 'nchw' | 'nhwc';

export interface OnnxManifest {
  readonly name?: string;
  readonly licence: string;
  readonly onnx: string;
  readonly input: {
    readonly name?: string;
    readonly width: number;
    readonly height: number;
    readonly resize: 'stretch' | 'pad' | 'cover';
    readonly multipleOf: number;
    readonly interpolation: 'linear' | 'cubic' | 'nearest' | 'lanczos3';
    readonly layout: Layout;
    readonly channels: 'rgb' | 'bgr';
    readonly scale: number;
    readonly mean: PerChannel;
    readonly std: PerChannel;
  };
  readonly depth?: {
    readonly name?: string;
    readonly unitsPerM: number;
    readonly mean: number;
    readonly std: number;
    readonly missing: number;
  };
  readonly output: {
    readonly name?: string;
    readonly kind: 'logits' | 'probabilities' | 'ids';
    readonly layout: Layout;
  };
  readonly classes: z.output<typeof classListSchema>;
}

function deserializeManifest(record: z.output<typeof manifestRecord>): OnnxManifest {
  const { input, depth, output } = record;
  return {
    name: record.name,
    licence: record.licence,
    onnx: record.onnx,
    input: {
      name: input.name,
      width: input.width,
      height: input.height,
      resize: input.resize,
      multipleOf: input.multipleOf,
      interpolation: input.interpolation,
      layout: input.layout,
      channels: input.channels,
      scale: input.scale,
      mean: input.mean,
      std: input.std,
    },
    depth: depth && {
      name: depth.name,
      unitsPerM: depth.unitsPerM,
      mean: depth.mean,
      std: depth.std,
      missing: depth.missing,
    },
    output: { name: output.name, kind: output.kind, layout: output.layout },
    classes: record.classes,
  };
}

/** Parses the stored form into a `OnnxManifest`. */
export const onnxManifestSchema = manifestRecord.transform(deserializeManifest);
