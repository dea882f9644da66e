import { existsSync } from 'node:fs';
import { basename, dirname, join, parse, relative, sep } from 'node:path';
import { UserError } from '../../core/runtime/errors.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { readText } from '../../core/io/text-file.js';
import {
  indexPathsByStem,
  compareFileNames,
  IMAGE_FILE_PATTERN,
  listImageFiles,
  isExistingDirectory,
} from './image-files.js';
import { CLASS_LIST_FILE_PATTERN } from './class-list.js';
import { readCoco } from './coco.js';
import { withAnnotationFileContext, listFilesRecursively, ImageLookup } from './image-lookup.js';
import { readLabelMe } from './labelme.js';
import { readMaskFile } from './mask-file.js';
import { createMaskReader } from './masks.js';
import { ClassRegistry, type NamedClass } from './class-registry.js';
import type { AnnotatedImageFiles } from './annotated-image.js';

export interface AnnotatedDataset {
  readonly format: 'NYU40 masks' | 'masks' | 'COCO' | 'LabelMe';
  /** `classes[i]` has the value i + 1 in annotation masks. A class may occur in no mask. */
  readonly classes: readonly NamedClass[];
  /** Sorted by image path. */
  readonly images: readonly AnnotatedImageFiles[];
}

const MASK_DIRECTORY_PATTERN =
  /^((.*[_ -])?(masks?|labels?|annotations?|annot|ann|gt)([_ -].*)?|ground_?truth|SegmentationClass(PNG)?)$/i;
const MASK_SUFFIX_PATTERN = /[_.-](mask|label|gt)$/i;
/** Directories that exports place next to the images and masks, with the same file names. */
const IGNORED_DIRECTORY_PATTERN = /^(SegmentationObject.*|.*Visuali[sz]ations?|depth)$/i;

async function readNyu40Dataset(directory: string): Promise<AnnotatedDataset> {
  const { classes } = LABEL_SETS.nyu40;
  const labelPaths = indexPathsByStem(await listImageFiles(join(directory, 'label40')));
  const annotatedImages = [...indexPathsByStem(await listImageFiles(join(directory, 'rgb')))].map(
    ([name, colorPath]) => {
      const labelPath = labelPaths.get(name);
      if (!labelPath)
        throw new UserError(`${colorPath} has no labels: expected ${join(directory, 'label40', name)}.png`);
      const loadMask = async () => {
        const { width, height, data, kind } = await readMaskFile(labelPath);
        if (kind === 'colors') throw new UserError(`${labelPath} contains colors, but label40 must contain class ids`);
        for (const id of data) {
          if (id <= classes.length) continue;
          throw new UserError(`${labelPath} contains ${id}: NYU40 ids are 1 to ${classes.length}, and 0 is unlabeled`);
        }
        return { width, height, data: new Uint8Array(data) };
      };
      return { colorPath, labelPath, loadMask };
    },
  );
  return { format: 'NYU40 masks', classes, images: annotatedImages };
}

/** Each mask uses the class list in its nearest ancestor directory, or otherwise the only class list. */
async function readMasks(
  root: string,
  masks: string[],
  classListPaths: string[],
  imageLookup: ImageLookup,
  classRegistry: ClassRegistry,
) {
  if (classListPaths.length === 0) {
    throw new UserError(
      `${root} has masks but no class list: write classes.txt there, with lines such as "1 pallet" or "pallet:255,128,0"`,
    );
  }
  const findClassList = (mask: string): string => {
    const ancestorLists = classListPaths.filter(
      (classListPath) => !relative(dirname(classListPath), mask).startsWith('..'),
    );
    const [classListPath, other] =
      ancestorLists.length > 0 ? ancestorLists.sort((a, b) => dirname(b).length - dirname(a).length) : classListPaths;
    if (other && (ancestorLists.length === 0 || dirname(other) === dirname(classListPath))) {
      throw new UserError(`the class list of ${mask} is ambiguous: remove either ${classListPath} or ${other}`);
    }
    return classListPath;
  };
  const annotatedImages: AnnotatedImageFiles[] = [];
  for (const classListPath of new Set(masks.map(findClassList))) {
    const paths = masks.filter((mask) => findClassList(mask) === classListPath);
    const readClassMask = await createMaskReader(classListPath, paths, classRegistry);
    for (const path of paths) {
      const name = imageLookup.hasImage(path)
        ? basename(path)
        : `${parse(path).name.replace(MASK_SUFFIX_PATTERN, '')}.png`;
      annotatedImages.push({
        colorPath: imageLookup.findImage(name, path),
        labelPath: path,
        loadMask: () => readClassMask(path),
      });
    }
  }
  return annotatedImages;
}

/** Reads an annotated dataset. `input` is a directory in a layout of docs/models.md, or a COCO file. */
export async function readAnnotatedDataset(input: string, reporter: Reporter): Promise<AnnotatedDataset> {
  if (!existsSync(input)) throw new UserError(`${input} does not exist`);
  if ((await isExistingDirectory(join(input, 'rgb'))) && (await isExistingDirectory(join(input, 'label40'))))
    return readNyu40Dataset(input);

  const isSingleFile = !(await isExistingDirectory(input));
  // The standard COCO layout stores the images next to the "annotations" directory.
  const root = !isSingleFile ? input : join(input, /^annotations?$/i.test(basename(dirname(input))) ? '../..' : '..');
  const getParentDirectoryNames = (path: string) => relative(root, path).split(sep).slice(0, -1);
  const files = (await listFilesRecursively(root)).filter(
    (path) => !getParentDirectoryNames(path).some((name) => IGNORED_DIRECTORY_PATTERN.test(name)),
  );
  const imagePaths = files.filter((path) => IMAGE_FILE_PATTERN.test(basename(path)));
  const stems = new Set(imagePaths.map((path) => parse(path).name));
  const isMaskPath = (path: string) => {
    const { dir, name } = parse(path);
    // LabelMe saves its JSON next to the image, so this is an image regardless of the directory name.
    if (existsSync(join(dir, `${name}.json`))) return false;
    const hasMatchingImage = MASK_SUFFIX_PATTERN.test(name) && stems.has(name.replace(MASK_SUFFIX_PATTERN, ''));
    return (
      hasMatchingImage ||
      (/\.png$/i.test(path) &&
        getParentDirectoryNames(path).some((directory) => MASK_DIRECTORY_PATTERN.test(directory)))
    );
  };
  const masks = new Set(imagePaths.filter(isMaskPath));
  const imageLookup = new ImageLookup(
    root,
    imagePaths.filter((path) => !masks.has(path)),
  );

  const classRegistry = new ClassRegistry();
  const annotationSources: { format: AnnotatedDataset['format']; path: string; images: AnnotatedImageFiles[] }[] = [];
  const classListPaths = files.filter((path) => CLASS_LIST_FILE_PATTERN.test(basename(path)));
  for (const path of isSingleFile ? [input] : files.filter((file) => /\.json$/i.test(file))) {
    await withAnnotationFileContext(path, async () => {
      const json = Object(JSON.parse(await readText(path))) as object;
      const [format, readAnnotations] =
        'shapes' in json ? (['LabelMe', readLabelMe] as const) : (['COCO', readCoco] as const);
      if (!isSingleFile && !('shapes' in json || 'annotations' in json)) return;
      annotationSources.push({
        format,
        path,
        images: readAnnotations(path, json, imageLookup, classRegistry, reporter),
      });
    });
  }
  if (!isSingleFile && masks.size > 0) {
    const [path] = masks;
    const annotatedImages =
      annotationSources.length > 0 ? [] : await readMasks(root, [...masks], classListPaths, imageLookup, classRegistry);
    annotationSources.push({ format: 'masks', path, images: annotatedImages });
  }

  if (annotationSources.length === 0) {
    throw new UserError(
      `${input} contains no labels: expected COCO or LabelMe JSON, or PNG masks in a directory "masks" or named <image>_mask.png`,
    );
  }
  const [first, other] = [
    annotationSources[0],
    annotationSources.find(({ format }) => format !== annotationSources[0].format),
  ];
  if (other) {
    throw new UserError(
      `${input} contains both ${first.format} (${first.path}) and ${other.format} (${other.path}): ` +
        'keep one format in the directory, or pass the COCO file instead of the directory',
    );
  }
  const annotatedImages = annotationSources
    .flatMap((file) => file.images)
    .sort((a, b) => compareFileNames(a.colorPath, b.colorPath));
  const duplicateIndex = annotatedImages.findIndex(
    (annotatedImage, index) => annotatedImage.colorPath === annotatedImages[index + 1]?.colorPath,
  );
  if (duplicateIndex >= 0) {
    const [a, b] = annotatedImages.slice(duplicateIndex);
    throw new UserError(`${a.colorPath} is annotated twice, by ${a.labelPath} and by ${b.labelPath}: remove one`);
  }
  const unannotatedCount = imageLookup.paths.length - annotatedImages.length;
  if (unannotatedCount > 0)
    reporter.info(`${unannotatedCount} of the ${imageLookup.paths.length} images have no labels and are skipped.`);
  return { format: first.format, classes: classRegistry.classes, images: annotatedImages };
}
