import sharp from 'sharp';
import { UserError } from '../../core/runtime/errors.js';
import type { ColorImage, Image } from '../../core/geometry/frame.js';
import { decodeColorImage } from '../../core/io/images.js';

/** Per pixel, the class index from `ClassRegistry`, or 0 if unannotated. */
export type AnnotationMask = Image<Uint8Array>;

export interface AnnotatedImageFiles {
  readonly colorPath: string;
  readonly labelPath: string;
  /** Returns the mask, which may have any resolution. */
  loadMask(): AnnotationMask | Promise<AnnotationMask>;
}

/** An image and its mask, with the EXIF orientation applied and equal dimensions. */
export interface AnnotatedImage {
  readonly color: ColorImage;
  readonly labels: AnnotationMask;
}

/** Sufficient for the most zoomed-in training crop, and limits the cost of high-resolution photographs. */
const MAX_SIDE_PX = 1024;

type Size = Omit<AnnotationMask, 'data'>;
const hasSameAspectRatio = (a: Size, b: Size) =>
  Math.abs(Math.log((a.width * b.height) / (a.height * b.width))) <= 0.02;

/** Nearest-neighbor resampling. `orientation` is 1, or an EXIF orientation from 5 to 8, which swaps the axes. */
function resampleMask(source: AnnotationMask, { width, height }: Size, orientation: number): AnnotationMask {
  const isTransposed = orientation > 1;
  const computeOffsets = (count: number, sourceCount: number, stride: number, reversed: boolean) =>
    Int32Array.from({ length: count }, (_, i) => {
      const index = Math.floor(((i + 0.5) * sourceCount) / count);
      return stride * (reversed ? sourceCount - 1 - index : index);
    });
  const [columns, rows] = isTransposed
    ? [
        computeOffsets(width, source.height, source.width, [6, 7].includes(orientation)),
        computeOffsets(height, source.width, 1, orientation > 6),
      ]
    : [computeOffsets(width, source.width, 1, false), computeOffsets(height, source.height, source.width, false)];
  const data = new Uint8Array(width * height);
  for (let y = 0, pixel = 0; y < height; y++) {
    for (let x = 0; x < width; x++) data[pixel++] = source.data[rows[y] + columns[x]];
  }
  return { width, height, data };
}

export async function readAnnotatedImage(files: AnnotatedImageFiles): Promise<AnnotatedImage> {
  const { colorPath, labelPath } = files;
  const color = await decodeColorImage(colorPath, (image) =>
    image.autoOrient().resize(MAX_SIDE_PX, MAX_SIDE_PX, { fit: 'inside', withoutEnlargement: true }),
  );
  const mask = await files.loadMask();
  if (hasSameAspectRatio(color, mask)) return { color, labels: resampleMask(mask, color, 1) };

  // Some annotation tools ignore the EXIF orientation, so their masks are in the stored orientation.
  const { orientation = 1, autoOrient, ...stored } = await sharp(colorPath).metadata();
  if (orientation >= 5 && hasSameAspectRatio(stored, mask))
    return { color, labels: resampleMask(mask, color, orientation) };
  throw new UserError(
    `${labelPath} is ${mask.width} x ${mask.height}, but its image is ` +
      `${autoOrient.width} x ${autoOrient.height} (${colorPath})`,
  );
}
