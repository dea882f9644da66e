import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32, deflateSync } from 'node:zlib';
import * as fc from 'fast-check';
import sharp from 'sharp';
import { encodeScalarPng } from '../../core/io/images.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createTempDirectory } from '../../testing/support.js';
import { readAnnotatedDataset } from './dataset.js';
import { rasterizeShapes, createPolygonShape } from './shapes.js';
import { readAnnotatedImage } from './annotated-image.js';

const [width, height] = [40, 30];
const createGrid = (getValue) =>
  Array.from({ length: width * height }, (_, i) => getValue(i % width, Math.floor(i / width)));
/** Class ids of a pallet (1) partly occluded by a cone (2). */
const SCENE = createGrid((x, y) =>
  y < 5 || y >= 20 || x < 10 || x >= 30 ? 0 : y >= 10 && y < 15 && x >= 15 && x < 18 ? 2 : 1,
);
const NAMES = SCENE.map((id) => ['', 'pallet', 'traffic cone'][id]);
const COLORS = [[0, 0, 0], [255, 128, 0], [0, 0, 128]]; // prettier-ignore

const createRgbImage = (pixels, channels = 3) =>
  sharp(Uint8Array.from(pixels.flat()), { raw: { width, height, channels } });
const encodeIdMask = (values, ArrayType = Uint8Array) =>
  encodeScalarPng({ width, height, data: ArrayType.from(SCENE, (id) => values[id]) });
const PHOTO = await createRgbImage(SCENE.map((id) => COLORS[id])).jpeg().toBuffer(); // prettier-ignore

function encodePalettePng(indices, palette) {
  const encodeUint32 = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const encodeChunk = (name, bytes) => {
    const body = Buffer.concat([Buffer.from(name), Buffer.from(bytes)]);
    return Buffer.concat([encodeUint32(bytes.length), body, encodeUint32(crc32(body))]);
  };
  const rows = SCENE.flatMap((id, i) => (i % width ? [indices[id]] : [0, indices[id]]));
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    encodeChunk('IHDR', [...encodeUint32(width), ...encodeUint32(height), 8, 3, 0, 0, 0]),
    encodeChunk('PLTE', palette.flat()),
    encodeChunk('IDAT', deflateSync(Buffer.from(rows))),
    encodeChunk('IEND', []),
  ]);
}

const createCocoJson = (annotations, overrides = {}) => ({
  images: [{ id: 7, file_name: 'a.jpg', width, height }],
  categories: ['all', 'pallet', 'traffic cone'].map((name, id) => ({ id, name })),
  annotations: annotations.map(([category_id, shape]) => ({ image_id: 7, category_id, ...shape })),
  ...overrides,
});
const PALLET = { segmentation: [[10, 5, 30, 5, 30, 20, 10, 20]] };
const CONE = { segmentation: [], bbox: [15, 10, 3, 5] };
const createLabelMeJson = (shapes, overrides = {}) => ({
  shapes: shapes.map(([label, shape_type, points, mask]) => ({ label, shape_type, points, mask })),
  ...{ imagePath: '..\\old\\a.jpg', imageWidth: width, imageHeight: height, ...overrides },
});
const BOX = ['pallet', 'rectangle', [[30, 20], [10, 5]]]; // prettier-ignore

async function readClassNames(files, input = '') {
  const directory = createTempDirectory();
  for (const [name, pending] of Object.entries(files)) {
    const content = await pending;
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content.constructor === Object ? JSON.stringify(content) : content);
  }
  const { classes, images: annotatedImages } = await readAnnotatedDataset(join(directory, input), SILENT_REPORTER);
  const masks = await Promise.all(annotatedImages.map(readAnnotatedImage));
  return masks.map(({ labels }) => Array.from(labels.data, (encodeUint32) => classes[encodeUint32 - 1]?.name ?? ''));
}
const createMaskDataset = (mask, classList, name = 'classes.txt') => ({
  'images/a.jpg': PHOTO,
  'masks/a.png': mask,
  [name]: classList,
});

describe('annotated images', () => {
  const colorMask = createRgbImage(SCENE.map((id) => COLORS[id])).png().toBuffer(); // prettier-ignore
  const cvatList = '# label:color_rgb:parts:actions\nbackground:0,0,0::\npallet:255,128,0::\ntraffic cone:0,0,128::\n';
  const white = sharp({ create: { width: 3, height: 5, channels: 3, background: 'white' } }).png().toBuffer(); // prettier-ignore
  const layouts = {
    '8-bit ids with a void border': () =>
      createMaskDataset(encodeIdMask([255, 3, 9]), '\ufeff3 pallet\r\n\r\n9  traffic cone \r\n'),
    '16-bit ids': () =>
      createMaskDataset(
        encodeIdMask([0, 300, 1000], Uint16Array),
        'name;id;note\npallet;300;wooden\n"traffic cone";1000',
      ),
    'names without ids after the background': () =>
      createMaskDataset(encodeIdMask([0, 1, 2]), '__ignore__\n_background_\npallet\ntraffic cone'),
    'names without ids whose masks imply 1-based ids': () =>
      createMaskDataset(encodeIdMask([0, 1, 2]), 'pallet\ntraffic cone'),
    'ids in JSON': () =>
      createMaskDataset(encodeIdMask([0, 1, 2]), { 1: 'pallet', 2: 'traffic cone' }, 'id2label.json'),
    'the legend written by segment': () =>
      createMaskDataset(
        encodeIdMask([0, 1, 7]),
        {
          name: 'own',
          classes: [
            { id: 1, name: 'pallet', color: COLORS[1] },
            { id: 7, name: 'traffic cone' },
          ],
        },
        'classes.json',
      ),
    'a palette with duplicate colors': () =>
      createMaskDataset(encodePalettePng([0, 1, 2], [COLORS[0], COLORS[1], COLORS[1]]), '1 pallet\n2 traffic cone'),
    'ids that a PNG optimizer converted to a palette': () =>
      createMaskDataset(
        encodePalettePng(
          [0, 1, 2],
          [0, 2, 1].map((id) => [id, id, id]),
        ),
        '2 pallet\n1 traffic cone',
      ),
    'a reordered palette': () => createMaskDataset(encodePalettePng([2, 1, 0], COLORS.toReversed()), cvatList),
    'colors before names': () => createMaskDataset(colorMask, '255 128 0\tpallet\n0 0 128\ttraffic cone'),
    'colors on a transparent layer': () =>
      createMaskDataset(
        createRgbImage(
          SCENE.map((id) => (id ? [...COLORS[id], 128] : [255, 255, 255, 0])),
          4,
        )
          .png()
          .toBuffer(),
        'pallet #ff8000\ntraffic cone #000080',
      ),
    "CVAT's export": () => ({
      'JPEGImages/a.jpg': PHOTO,
      'JPEGImages/not yet labelled.jpg': PHOTO,
      'SegmentationClass/a.png': colorMask,
      'SegmentationObject/a.png': encodeIdMask([0, 7, 8]),
      '__MACOSX/SegmentationClass/._a.png': 'junk',
      'labelmap.txt': cvatList,
    }),
    "Roboflow's export": () => ({
      'train/a.rf.1.jpg': PHOTO,
      'train/a.rf.1_mask.png': encodeIdMask([0, 1, 2]),
      'train/_classes.csv': 'Pixel Value, Class\n0, background\n1, pallet\n2, traffic cone',
    }),
    'COCO with the smaller shape first, and an image of the same name in another split': () => ({
      'images/train/a.jpg': PHOTO,
      'images/val/a.jpg': 'not this one',
      'annotations/instances_train.json': createCocoJson([[2, CONE], [1, PALLET]]), // prettier-ignore
    }),
    "LabelMe's rectangles and masks": async () => ({
      'a.jpg': PHOTO,
      'a.json': createLabelMeJson([BOX, ['traffic cone', 'mask', [[15, 10], [17, 14]], (await white).toString('base64')], ['door', 'point', [[1, 1]]]]), // prettier-ignore
    }),
  };
  for (const [name, files] of Object.entries(layouts)) {
    it(`are read from ${name}`, async () => assert.deepEqual(await readClassNames(await files()), [NAMES]));
  }

  it('map white in a binary mask to the only class', async () => {
    assert.deepEqual(await readClassNames(createMaskDataset(encodeIdMask([0, 255, 0]), 'pallet')), [
      NAMES.map((name) => (name === 'pallet' ? name : '')),
    ]);
  });

  it("match pycocotools' run lengths and polygons", async () => {
    const rasterize = async (segmentation) =>
      (await readClassNames({ 'a.jpg': PHOTO, 'c.json': createCocoJson([[1, { segmentation }]]) }, 'c.json'))[0];
    const decodeRunLengths = (counts) => rasterize({ size: [height, width], counts });
    const withHole = createGrid((x, y) => (SCENE[y * width + x] === 1 || (y >= 25 && x < 3) ? 'pallet' : ''));
    assert.deepEqual(await decodeRunLengths('i05i0000n5:hI00000000FF0:0F0:0F0::0000000000000000000000W9'), withHole);
    assert.deepEqual(await decodeRunLengths([31, 2, 1167]), createGrid((x, y) => (x === 1 && (y === 1 || y === 2) ? 'pallet' : ''))); // prettier-ignore
    const reference = await decodeRunLengths('l21m01O2O0O2N1O1O2O0O2N1O2N1O2O0O2N1O00O2N1O1O1N2O1O2N1O1N2O1O2N1O_4');
    const actual = await rasterize([[3, 2, 36, 8, 20, 27]]);
    assert.equal(reference.filter(Boolean).length, 358);
    assert.ok(actual.filter((name, i) => name !== reference[i]).length < 10);
  });

  it('cover the area of a circle and of any triangle', async () => {
    const [disc] = await readClassNames({ 'a.jpg': PHOTO, 'a.json': createLabelMeJson([['drum', 'circle', [[20, 15], [26, 23]]]]) }); // prettier-ignore
    assert.ok(Math.abs(disc.filter(Boolean).length - Math.PI * 100) < 6);
    const point = fc.tuple(...[0, 1].map(() => fc.double({ min: 0, max: 200, noNaN: true })));
    const hasExpectedArea = (a, b, c) => {
      const area = Math.abs((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2;
      return (
        Math.abs(rasterizeShapes([createPolygonShape(1, [[a, b, c]])], 200, 200).data.filter(Boolean).length - area) <=
        200
      );
    };
    await fc.assert(fc.property(point, point, point, hasExpectedArea), { seed: 1 });
  });

  for (const orientation of [5, 6, 7, 8]) {
    it(`apply EXIF orientation ${orientation}, whether or not the annotation tool applied it`, async () => {
      const photo = await sharp(PHOTO).withMetadata({ orientation }).jpeg().toBuffer();
      const tagged = await sharp(await encodeIdMask([0, 1, 2])).withMetadata({ orientation }).png().toBuffer(); // prettier-ignore
      const oriented = sharp(tagged, { ignoreIcc: true }).autoOrient();
      const expected = Array.from(
        await oriented.clone().extractChannel(0).raw().toBuffer(),
        (id) => ['', 'pallet', 'traffic cone'][id],
      );
      for (const mask of [encodeIdMask([0, 1, 2]), oriented.png().toBuffer()]) {
        assert.deepEqual(
          await readClassNames({ ...createMaskDataset(mask, '1 pallet\n2 traffic cone'), 'images/a.jpg': photo }),
          [expected],
        );
      }
    });
  }

  const createCocoDataset = (json) => ({ 'a.jpg': PHOTO, 'c.json': json });
  const errorCases = [
    [() => ({ 'a.jpg': PHOTO }), /contains no labels/],
    [() => createMaskDataset(encodeIdMask([0, 1, 2]), '', 'notes.txt'), /no class list: write classes.txt/],
    [
      () => createMaskDataset(encodeIdMask([0, 1, 7]), '1 pallet\n2 cone'),
      /a.png contains the id 7 at x 15, y 10, which .*classes.txt/,
    ],
    [() => createMaskDataset(colorMask, 'pallet:255,128,0'), /a.png contains the color 0,0,128/],
    [() => createMaskDataset(encodeIdMask([0, 1, 1]), 'pallet\ncone'), /does not specify whether "pallet" is 0 or 1/],
    [() => createMaskDataset(encodeIdMask([0, 1, 1]), '1 pallet\n1 cone'), /the id 1 to both "pallet" and "cone"/],
    [
      () => createMaskDataset(encodeIdMask([0, 1, 2]), 'background\npallet\nzone 2'),
      /line 3 has an id .* but line 1 has no id/,
    ],
    [
      () => createMaskDataset(colorMask, 'name,b,g,r\npallet,0,128,255'),
      /line 1: the color columns must be red, green, blue/,
    ],
    [() => createMaskDataset(PHOTO, '1 pallet'), /a.png must be a PNG/],
    [
      () => ({ ...createMaskDataset(encodeIdMask([0, 1, 1]), '1 pallet'), 'a.json': createLabelMeJson([BOX]) }),
      /both LabelMe .* and masks/,
    ],
    [
      () => ({ 'x/a.jpg': PHOTO, 'y/a.jpg': PHOTO, 'c.json': createCocoJson([[1, PALLET]]) }),
      /could label .*x\/a.jpg or .*y\/a.jpg/,
    ],
    [
      () => ({ ...createCocoDataset(createCocoJson([[1, PALLET]])), 'd.json': createCocoJson([[2, CONE]]) }),
      /a.jpg is annotated twice/,
    ],
    [
      () => ({ 'b.jpg': PHOTO, 'c.json': createCocoJson([[1, PALLET]]) }),
      /c.json labels the image "a", which is not in/,
    ],
    [() => createCocoDataset(createCocoJson([[5, PALLET]])), /c.json: annotation 0 belongs to category 5/],
    [
      () => createCocoDataset(createCocoJson([[1, { segmentation: { size: [height, width], counts: [5, 5] } }]])),
      /c.json: its run lengths/,
    ],
    [() => createCocoDataset('{"images": ['), /cannot read .*c.json/],
    [
      () => ({ 'a.jpg': PHOTO, 'a.json': createLabelMeJson([BOX], { imageWidth: 20 }) }),
      /is 20 x 30, but its image is 40 x 30/,
    ],
    [() => ({ 'a.jpg': PHOTO, 'a.json': createLabelMeJson([['\x1b[2J', ...BOX.slice(1)]]) }), /printable characters/],
  ];
  for (const [files, message] of errorCases) {
    it(`are rejected with ${message}`, () => assert.rejects(readClassNames(files()), { name: 'UserError', message }));
  }
});
