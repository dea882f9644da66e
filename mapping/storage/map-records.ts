// The records of `map.semfuse`. Their keys are public (docs/formats.md): never rename them.
import { z } from 'zod';
import { CHUNK_ARRAY_BYTES } from '../surfels/surfel.js';

export const MAP_FORMAT_VERSION = 2;

const count = z.int().nonnegative();
const bytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array, 'expected bytes');
const pose = z.object({
  translation: z.tuple([z.number(), z.number(), z.number()]),
  rotation: z
    .tuple([z.number(), z.number(), z.number(), z.number()])
    .refine((parts) => Math.abs(Math.hypot(...parts) - 1) < 0.01, 'expected a unit quaternion'),
});
const labelClass = z.object({
  id: count.max(0xffff),
  name: z.string(),
  color: z.tuple([count, count, count]).readonly(),
});

const registry = z.object({
  lastId: count,
  known: z
    .array(
      z.object({
        id: count,
        label: count,
        sizeM: pose.shape.translation,
        holds: z.array(z.object({ anchor: count, anchorFromBox: pose })).readonly(),
        missed: count,
      }),
    )
    .readonly(),
});

export const MapRecord = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('header'),
    version: z.literal([1, MAP_FORMAT_VERSION]),
    labelSet: z.object({ name: z.string(), classes: z.array(labelClass).readonly() }),
    mapFromSource: pose.optional(),
  }),
  z.object({
    type: z.literal('keyframe'),
    id: count,
    stampS: z.number(),
    camera: z.object({ width: count, height: count, fx: z.number(), fy: z.number(), cx: z.number(), cy: z.number() }),
    colorJpeg: bytes,
    depthPng: bytes,
  }),
  z
    .object({
      type: z.literal('chunk'),
      id: count,
      anchor: count,
      placedAt: pose,
      places: bytes,
      looks: bytes,
      labels: bytes,
    })
    .refine(
      ({ places: { length }, looks, labels }) =>
        length % 16 === 0 && length <= CHUNK_ARRAY_BYTES && looks.length === length && labels.length === length,
      'expected places, looks and labels of equal length, in 16-byte entries, for at most one chunk',
    ),
  z.object({
    type: z.literal('frames'),
    frames: z.array(z.object({ stampS: z.number(), anchor: count, anchorFromCamera: pose })),
  }),
  z.object({
    type: z.literal('commit'),
    keyframes: z.array(z.object({ mapFromCamera: pose, piece: count })),
    edges: z.array(
      z.object({ from: count, to: count, fromFromTo: pose, isLoop: z.boolean(), slipM: z.number().nonnegative() }),
    ),
    chunks: z.array(count),
    mainPiece: count,
    isInSourceFrame: z.boolean(),
    objects: registry.default({ lastId: 0, known: [] }),
  }),
]);
export type MapRecord = z.infer<typeof MapRecord>;
export type RecordOf<Type> = Extract<MapRecord, { type: Type }>;
