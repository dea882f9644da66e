import { z } from 'zod';
import { decodeColorImage } from '../../core/io/images.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { withAnnotationFileContext, type ImageLookup } from './image-lookup.js';
import type { ClassRegistry } from './class-registry.js';
import {
  createBitmapShape,
  createCircleOutline,
  rasterizeShapes,
  createPolygonShape,
  createRectangleOutline,
  imageSideSchema,
  type AnnotationShape,
} from './shapes.js';
import type { AnnotatedImageFiles } from './annotated-image.js';

const AREA_SHAPE_TYPES = ['polygon', 'rectangle', 'oriented_rectangle', 'rotation', 'circle', 'mask'];
const shapeSchema = z.object({
  label: z.string(),
  points: z.array(z.tuple([z.number(), z.number()])).min(1),
  shape_type: z
    .enum([...AREA_SHAPE_TYPES, 'line', 'linestrip', 'point', 'points'])
    .nullish()
    .transform((type) => type ?? 'polygon'),
  mask: z.base64().nullish(),
});
const labelMeSchema = z.object({
  shapes: z.array(shapeSchema),
  imagePath: z.string(),
  imageWidth: imageSideSchema,
  imageHeight: imageSideSchema,
});

async function parseShape(
  { points, shape_type, mask }: z.output<typeof shapeSchema>,
  classIndex: number,
): Promise<AnnotationShape> {
  if (shape_type === 'mask') {
    if (!mask) throw new Error('a shape of the type "mask" has no mask');
    const { data, ...size } = await decodeColorImage(Buffer.from(mask, 'base64'));
    const corner = [Math.floor(points[0][0]), Math.floor(points[0][1])] as const;
    return createBitmapShape(classIndex, { ...size, data: data.filter((_, i) => i % 3 === 0) }, corner);
  }
  const createOutline =
    shape_type === 'rectangle' ? createRectangleOutline : shape_type === 'circle' ? createCircleOutline : undefined;
  if (points.length < (createOutline ? 2 : 3)) throw new Error(`a ${shape_type} has too few points`);
  return createPolygonShape(classIndex, [
    createOutline && points.length === 2 ? createOutline(points[0], points[1]) : points,
  ]);
}

/** Parses the LabelMe annotations `json` of the file `path`. Lines and points are skipped with a warning. */
export function readLabelMe(
  path: string,
  json: unknown,
  imageLookup: ImageLookup,
  classRegistry: ClassRegistry,
  reporter: Reporter,
): AnnotatedImageFiles[] {
  const { shapes, imagePath, imageWidth, imageHeight } = labelMeSchema.parse(json);
  const areaShapes = shapes.filter(({ shape_type }) => AREA_SHAPE_TYPES.includes(shape_type));
  if (areaShapes.length < shapes.length)
    reporter.warn(`${path} has line or point shapes, which have no area and are skipped.`);
  const classIndices = areaShapes.map(({ label }) => classRegistry.registerClass({ name: label }, path));
  const loadMask = () =>
    withAnnotationFileContext(path, async () => {
      const parsedShapes = await Promise.all(
        areaShapes.map((areaShape, index) => parseShape(areaShape, classIndices[index])),
      );
      return rasterizeShapes(parsedShapes, imageWidth, imageHeight);
    });
  // Prefer the image with the same stem: after both files are renamed, `imagePath` may refer to a different image.
  return [
    {
      colorPath: imageLookup.findImage(imageLookup.hasImage(path) ? path.replace(/^.*\//, '') : imagePath, path),
      labelPath: path,
      loadMask,
    },
  ];
}
