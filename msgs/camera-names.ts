// What topic names indicate about image streams. The resolver uses this only where the messages leave a tie.

/** Words that distinguish the streams of one camera, and therefore do not distinguish cameras. */
const STREAM_WORD =
  /^(rgb|colou?r|mono|gr[ae]y|depth|aligned|registered|to|image|img|raw|rect|rectified|data|info|hd|qhd|sd)$/;
const COLOR_WORD = /^(rgb|colou?r)$/;
/** Words that mark images with a color or depth encoding but other content. */
const AUXILIARY_WORD =
  /^(ir|infra|infrared|nearir|amplitude|intensity|reflec|confidence|disparity|labels?|mask|seg|segmentation|colou?ri[sz]ed|colou?rmap|thermal|ouster|fisheye)$/;

/** The RealSense SDK's numbering of one device's sensors and streams is removed. */
function splitWords(name: string): string[] {
  const normalized = name
    .toLowerCase()
    .replace(/\/sensor_\d+\/([a-z]+)_\d+/, '/$1')
    .replace(/camera_info$/, '');
  return normalized.match(/[a-z]+|\d+/g) ?? [];
}

function countCommonPrefix(a: readonly string[], b: readonly string[]): number {
  const index = a.findIndex((word, i) => word !== b[i]);
  return index < 0 ? a.length : index;
}

/** The words that identify the device, such as `front` in `/front/color/image_raw`. */
export const getDeviceWords = (name: string): string[] => splitWords(name).filter((word) => !STREAM_WORD.test(word));

export const countCommonDeviceWords = (a: string, b: string): number =>
  countCommonPrefix(getDeviceWords(a), getDeviceWords(b));
export const countCommonWords = (a: string, b: string): number => countCommonPrefix(splitWords(a), splitWords(b));
export const countCommonSegments = (a: string, b: string): number => countCommonPrefix(a.split('/'), b.split('/'));

/** The number of device words that occur in both names, at any position. */
export const countSharedDeviceWords = (a: string, b: string): number =>
  new Set(getDeviceWords(a)).intersection(new Set(getDeviceWords(b))).size;

/** Whether `name` is below the device of `parentName`, as `/oak/nn/image` is below `/oak/rgb/image`, and `/cam2` is not below `/cam`. */
export function isBelowDevice(name: string, parentName: string): boolean {
  const wordCount = getDeviceWords(parentName).length;
  return (
    wordCount > 0 &&
    countCommonDeviceWords(name, parentName) === wordCount &&
    getDeviceWords(name).length > wordCount &&
    getDeviceWords(name.split('/', countCommonSegments(name, parentName)).join('/')).length === wordCount
  );
}

/** `/depth_camera/image` is a device's name and not a depth stream's. */
const removeDeviceType = (name: string): string => name.replace(/(depth|stereo)_?cam(?!era_info)/gi, '');

/**
 * Infers the content from the last content word in `name`, so that namespaces have the lowest priority. `depth_to_rgb`
 * gives `depth`.
 */
export function getNamedContent(name: string): 'color' | 'depth' | 'auxiliary' | undefined {
  const words = splitWords(removeDeviceType(name).replace(/_to_[a-z]+/i, ''));
  for (const word of words.toReversed()) {
    if (AUXILIARY_WORD.test(word)) return 'auxiliary';
    if (COLOR_WORD.test(word)) return 'color';
    if (word === 'depth') return 'depth';
  }
  return words.includes('stereo') && !words.includes('left') && !words.includes('right') ? 'depth' : undefined;
}

/** Color that is computed from another stream: resampled into the depth camera, a preview, or a visualization. */
export const isNamedDerived = (name: string): boolean =>
  splitWords(removeDeviceType(name)).some((word) => /^(depth|sd|preview|passthrough)$/.test(word));
/** Derived color, or the right image of a stereo pair. */
export const isNamedSecondary = (name: string): boolean =>
  isNamedDerived(name) || splitWords(name).some((word) => word === 'right' || AUXILIARY_WORD.test(word));
export const isNamedGray = (name: string): boolean => splitWords(name).some((word) => /^(mono|gr[ae]y)$/.test(word));
export const isNamedRegistered = (name: string): boolean => /(?<!un)(aligned|registered)|depth_to_/i.test(name);
export const isNamedRegisteredToColor = (name: string): boolean =>
  isNamedRegistered(name) && /_to_(rgb|colou?r)/i.test(name);
export const isNamedRaw = (name: string): boolean => splitWords(name).includes('raw');
export const isNamedRectified = (name: string): boolean => splitWords(name).some((word) => /^rect(ified)?$/.test(word));
