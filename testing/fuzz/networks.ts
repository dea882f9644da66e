// Fuzz targets for model descriptions and for the export formats of annotation tools.
import assert from 'node:assert/strict';
import sharp from 'sharp';
import { readLabelSet } from '../../core/io/label-set-file.js';
import { createLabelSet } from '../../core/labels/label-sets.js';
import { createLabelPalette } from '../../core/labels/labels.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { readJson } from '../../core/io/text-file.js';
import { readAnnotatedDataset } from '../../networks/annotations/dataset.js';
import { readAnnotatedImage } from '../../networks/annotations/annotated-image.js';
import { readHfExport } from '../../networks/segmenter/hf-export.js';
import { onnxManifestSchema } from '../../networks/segmenter/manifest.js';
import { createJsonSample } from './recordings.js';

const createImage = () => sharp({ create: { width: 8, height: 6, channels: 3, background: '#800000' } });
const CLASSES = ['wall', null, { name: 'pallet', id: 7, color: '#ff8000' }];

const assertValidLabelSet = (labelSet) =>
  assert.ok(labelSet.classes.length > 0 && createLabelPalette(labelSet).length <= 3 * 2 ** 16);

/** Creates a target whose `files` are annotations of the image `images/a.png`. */
const createAnnotationTarget = async (files) => ({
  path: '.',
  files,
  auxiliaryFiles: { 'images/a.png': await createImage().png().toBuffer() },
  async read(path) {
    const { classes, images } = await readAnnotatedDataset(path, SILENT_REPORTER);
    for (const image of images) {
      const { color, labels } = await readAnnotatedImage(image);
      assert.equal(3 * labels.data.length, color.data.length);
      assert.ok(labels.data.every((number) => number <= classes.length));
    }
  },
});

export const NETWORK_TARGETS = {
  manifest: () => ({
    files: {
      'model.json': createJsonSample({
        version: 1,
        input: { width: 8, height: 6, mean: 0.5, std: [1, 1, 1] },
        classes: CLASSES,
      }),
    },
    read: async (path) =>
      assertValidLabelSet(createLabelSet('own', (await readJson(path, onnxManifestSchema)).classes).labelSet),
  }),

  'hf-export': () => ({
    path: '.',
    files: {
      'config.json': createJsonSample({ model_type: 'segformer', id2label: { 0: 'wall', 1: 'floor' } }),
      'preprocessor_config.json': createJsonSample({
        size: { shortest_edge: 8 },
        resample: 2,
        image_mean: [1, 1, 1],
        image_std: 1,
      }),
      'README.md': '---\nlicense: mit\n---\n',
    },
    read: async (path) =>
      assertValidLabelSet(createLabelSet('own', (await readHfExport(path, 'own')).classes).labelSet),
  }),

  classes: () => ({
    files: { 'classes.json': createJsonSample({ name: 'ours', classes: CLASSES }) },
    read: async (path) => assertValidLabelSet(await readLabelSet(path)),
  }),

  coco() {
    const annotationIds = { image_id: 1, category_id: 3 };
    return createAnnotationTarget({
      'coco.json': createJsonSample({
        images: [{ id: 1, file_name: 'a.png', width: 8, height: 6 }],
        categories: [{ id: 3, name: 'pallet' }],
        annotations: [
          { ...annotationIds, segmentation: [[1, 1, 6, 1, 4, 5]] },
          { ...annotationIds, segmentation: { size: [6, 8], counts: [40, 8] } },
          { ...annotationIds, segmentation: { size: [6, 8], counts: 'X18' } },
          { ...annotationIds, bbox: [1, 1, 2, 2] },
        ],
      }),
    });
  },

  async labelme() {
    const points = [[1, 1], [5, 4]]; // prettier-ignore
    const shapes = [
      { label: 'pallet', shape_type: 'polygon', points: [...points, [1, 5]] },
      { label: 'drum', shape_type: 'circle', points },
      { label: 'drum', shape_type: 'mask', points, mask: (await createImage().png().toBuffer()).toString('base64') },
    ];
    return createAnnotationTarget({
      'images/a.json': createJsonSample({ imagePath: 'a.png', imageWidth: 8, imageHeight: 6, shapes }),
    });
  },

  masks: async () =>
    createAnnotationTarget({
      'masks/a.png': await createImage().png({ palette: true }).toBuffer(),
      'labelmap.txt': '# label:color_rgb\nbackground:0,0,0\npallet:128,0,0\n',
    }),
};
