import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { withAnnotationFileContext, type ImageLookup } from './image-lookup.js';
import type { ClassRegistry } from './class-registry.js';
import {
  createBitmapShape,
  rasterizeShapes,
  createPolygonShape,
  createRectangleOutline,
  imageSideSchema,
  type PixelPoint,
  type AnnotationShape,
} from './shapes.js';
import type { AnnotationMask, AnnotatedImageFiles } from './annotated-image.js';

const idSchema = z.union([z.number(), z.string()]).transform(String);
const polygonSchema = z.array(z.number()).refine(({ length }) => length % 2 === 0, 'expected pairs of x and y');
const runLengthSchema = z.object({
  size: z.tuple([imageSideSchema, imageSideSchema]),
  counts: z.union([z.string(), z.array(z.int())]),
});
const annotationSchema = z.object({
  image_id: idSchema,
  category_id: idSchema,
  segmentation: z
    .union([z.array(polygonSchema), polygonSchema.transform((polygon) => [polygon]), runLengthSchema])
    .nullish(),
  bbox: z.array(z.coerce.number()).nullish(),
});
const cocoSchema = z.object({
  images: z.array(z.object({ id: idSchema, file_name: z.string(), width: imageSideSchema, height: imageSideSchema })),
  categories: z.array(z.object({ id: idSchema, name: z.string() })),
  annotations: z.array(annotationSchema),
});

/**
 * Decodes COCO's compressed RLE: signed varints with 5 bits per character, least significant first. From the fourth
 * count on, each is a delta from the count two positions earlier.
 */
function decodeCompressedCounts(text: string): number[] {
  const counts: number[] = [];
  for (let position = 0; position < text.length;) {
    let [count, multiplier, code] = [0, 1, 32];
    for (; code & 32; multiplier *= 32) {
      code = text.charCodeAt(position++) - 48;
      count += multiplier * (code & 31);
    }
    if (code & 16) count -= multiplier;
    counts.push(count + (counts.length > 2 ? counts[counts.length - 2] : 0));
  }
  return counts;
}

/** Decodes COCO RLE. Runs are in column-major order, and the first run is background. */
function decodeRunLengths({ size: [height, width], counts }: z.output<typeof runLengthSchema>): AnnotationMask {
  const runs = typeof counts === 'string' ? decodeCompressedCounts(counts) : counts;
  if (runs.some((run) => run < 0) || runs.reduce((sum, run) => sum + run, 0) !== width * height) {
    throw new Error(`its run lengths do not sum to ${width} x ${height} pixels`);
  }
  const data = new Uint8Array(width * height);
  for (let index = 0, runStart = 0; index < runs.length; runStart += runs[index++]) {
    if (index % 2 === 0) continue;
    for (let i = runStart; i < runStart + runs[index]; i++) data[(i % height) * width + Math.floor(i / height)] = 1;
  }
  return { width, height, data };
}

type Annotation = z.output<typeof annotationSchema> & { readonly classIndex: number };

const isBoundingBoxOnly = ({ segmentation }: Annotation) =>
  !segmentation || (Array.isArray(segmentation) && !segmentation[0]?.length);

function parseShape(annotation: Annotation, width: number, height: number): AnnotationShape {
  const { classIndex, segmentation, bbox } = annotation;
  if (!segmentation || isBoundingBoxOnly(annotation)) {
    if (bbox?.length !== 4) throw new Error('an annotation has neither a segmentation nor a bbox');
    return createPolygonShape(classIndex, [
      createRectangleOutline([bbox[0], bbox[1]], [bbox[0] + bbox[2], bbox[1] + bbox[3]]),
    ]);
  }
  if (Array.isArray(segmentation)) {
    const toPoints = (xy: number[]) => xy.flatMap((x, i): PixelPoint[] => (i % 2 ? [] : [[x, xy[i + 1]]]));
    return createPolygonShape(classIndex, segmentation.map(toPoints));
  }
  if (segmentation.size.join() !== [height, width].join()) {
    throw new Error(`a mask has the size [${segmentation.size.join(', ')}], not [${height}, ${width}]`);
  }
  return createBitmapShape(classIndex, decodeRunLengths(segmentation));
}

/** Parses the COCO annotations `json` of the file `path`. Images without annotations are omitted. */
export function readCoco(
  path: string,
  json: unknown,
  imageLookup: ImageLookup,
  classRegistry: ClassRegistry,
  reporter: Reporter,
): AnnotatedImageFiles[] {
  const coco = cocoSchema.parse(json);
  const indexById = <Item extends { id: string }, Value>(
    items: Item[],
    kind: string,
    getValue: (item: Item) => Value,
  ) => {
    const values = new Map(items.map((item) => [item.id, getValue(item)]));
    if (values.size < items.length) throw new UserError(`${path} has two ${kind} with the same id`);
    return values;
  };
  const usedCategoryIds = new Set(coco.annotations.map(({ category_id }) => category_id));
  const classIndices = indexById(coco.categories, 'categories', ({ id, name }) =>
    usedCategoryIds.has(id) ? classRegistry.registerClass({ id: Number(id), name }, path) : 0,
  );
  const annotationsByImageId = indexById(coco.images, 'images', (): Annotation[] => []);
  for (const [index, annotation] of coco.annotations.entries()) {
    const [classIndex, imageAnnotations] = [
      classIndices.get(annotation.category_id),
      annotationsByImageId.get(annotation.image_id),
    ];
    if (classIndex === undefined || !imageAnnotations) {
      const missing = imageAnnotations ? `category ${annotation.category_id}` : `image ${annotation.image_id}`;
      throw new UserError(`${path}: annotation ${index} belongs to ${missing}, which is not listed`);
    }
    imageAnnotations.push({ ...annotation, classIndex });
  }
  const boxCount = [...annotationsByImageId.values()].flat().filter(isBoundingBoxOnly).length;
  if (boxCount > 0)
    reporter.warn(
      `${path} has ${boxCount} bounding boxes without a segmentation. Their entire area is used as the mask.`,
    );

  return coco.images.flatMap(({ id, file_name, width, height }) => {
    const annotations = annotationsByImageId.get(id) ?? [];
    if (annotations.length === 0) return [];
    const labelPath = `${file_name} in ${path}`;
    const parseShapes = () => annotations.map((annotation) => parseShape(annotation, width, height));
    const loadMask = () => withAnnotationFileContext(labelPath, () => rasterizeShapes(parseShapes(), width, height));
    return [{ colorPath: imageLookup.findImage(file_name, path), labelPath, loadMask }];
  });
}
