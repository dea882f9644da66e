// The `model.json` that `semfuse fit` writes. Its keys are public (docs/models.md): never rename them.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { classListSchema } from '../../core/labels/label-sets.js';
import { LABEL_SETS, type LabelClass } from '../../core/labels/labels.js';
import { serializeLabelClass, type LabelClassRecord } from '../../core/io/stored-types.js';
import { DINOV2_BLOCK_COUNT } from './dinov2.js';
import type { ModelSize } from './model-sizes.js';

const VERSION = 2;

export const modelRecordSchema = z.object({
  version: z.literal([1, VERSION], `this semfuse reads only versions 1 and ${VERSION}`),
  backbone: z.enum(['dinov2-small', 'dinov2-base']),
  blocks: z
    .array(z.int().min(1).max(DINOV2_BLOCK_COUNT))
    .min(1)
    .refine((blocks) => blocks.every((block, i) => i === 0 || block > blocks[i - 1]), 'expected rising numbers'),
  patches: z.int().min(1).max(4096),
  mirror: z.boolean().default(false),
  hiddenUnits: z.int().min(1).max(4096),
  classes: classListSchema,
  headSha256: z.hash('sha256'),
});

export interface ValidationRecord {
  stills: number;
  points: number;
  accuracy: number;
  miou: number;
  fiou: number;
  classes: { id: number; name: string; points: number; accuracy: number; iou: number }[];
}

type ParsedModelRecord = z.output<typeof modelRecordSchema>;

interface ModelRecord extends Omit<ParsedModelRecord, 'classes'> {
  /** One entry for each output channel. */
  classes: 'nyu40' | (LabelClassRecord | null)[];
  validation: ValidationRecord | null;
}

export const getWeightsFileName = (record: Omit<ParsedModelRecord, 'classes'>): string =>
  record.version === 1 ? 'head.safetensors' : `head-${record.headSha256.slice(0, 8)}.safetensors`;

export function deserializeModelSize(record: ParsedModelRecord): ModelSize {
  return { backbone: record.backbone, blocks: record.blocks, patchCount: record.patches, mirror: record.mirror };
}

/** `channelClasses` has the class of each output channel, or undefined where a channel has none. */
export function serializeModel(
  size: ModelSize,
  hiddenUnitCount: number,
  channelClasses: readonly (LabelClass | undefined)[],
  weightsSha256: string,
  validation: ValidationRecord | null,
): ModelRecord {
  const classes = channelClasses.map((labelClass) => (labelClass ? serializeLabelClass(labelClass) : null));
  return {
    version: VERSION,
    backbone: size.backbone,
    blocks: [...size.blocks],
    patches: size.patchCount,
    mirror: size.mirror,
    hiddenUnits: hiddenUnitCount,
    classes: isDeepStrictEqual(classes, LABEL_SETS.nyu40.classes.map(serializeLabelClass)) ? 'nyu40' : classes,
    headSha256: weightsSha256,
    validation,
  };
}
