import type { Camera } from '../../core/geometry/camera.js';
import { UserError } from '../../core/runtime/errors.js';
import type { LabelImage } from '../../core/geometry/frame.js';
import { LABEL_SETS } from '../../core/labels/labels.js';

export const MAX_NYU40_ID = LABEL_SETS.nyu40.classes.length;

/** Resizes a label image to the camera's resolution by nearest-neighbor sampling. */
export function resizeLabelsToCamera(labels: LabelImage, { width, height }: Camera): LabelImage {
  const data = new Uint16Array(width * height);
  for (let y = 0; y < height; y++) {
    const row = Math.floor(((y + 0.5) * labels.height) / height) * labels.width;
    for (let x = 0; x < width; x++) {
      data[y * width + x] = labels.data[row + Math.floor(((x + 0.5) * labels.width) / width)];
    }
  }
  return { width, height, data };
}

/** Throws unless all labels are NYU40 ids. The common ignore value 255 is mapped to 0. */
export function validateNyu40Labels(labels: LabelImage, name: string): LabelImage {
  const invalidId = labels.data.find((id) => id > MAX_NYU40_ID && id !== 255);
  if (invalidId)
    throw new UserError(`cannot use ${name}: it contains label ${invalidId}; the maximum NYU40 id is ${MAX_NYU40_ID}`);
  return { ...labels, data: labels.data.map((id) => (id === 255 ? 0 : id)) };
}

/** Maps label ids through `nyu40ById`. Ids outside the table become 0 (unlabeled). */
export function remapToNyu40(labels: LabelImage, nyu40ById: ArrayLike<number>): LabelImage {
  return { ...labels, data: labels.data.map((id) => nyu40ById[id] ?? 0) };
}
