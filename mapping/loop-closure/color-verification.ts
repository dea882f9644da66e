// Compares the chromaticity of two registered frames. ICP uses only depth and intensity, so it accepts rooms that have
// the same geometry and texture but different colors.
import type { Frame } from '../../core/geometry/frame.js';
import { transformPoint, type Pose } from '../../core/geometry/pose.js';
import { computeUpperMedian } from '../../core/geometry/median.js';

const GRID_COLUMNS = 40;
const GRID_ROWS = 30;
/** Colors are averaged over 3 x 3 pixels at this spacing, a fraction of the image size, against noise and blur. */
const PATCH_SPACING = 1 / 160;
const SATURATED_VALUE = 250;
/** Maximum relative depth difference of a point that is visible in both frames. */
const MAX_DEPTH_DIFFERENCE_RATIO = 0.05;

/**
 * Added to each channel as a fraction of the frame's mean, so that noise in dark pixels has little effect on their
 * ratios and exposure still cancels.
 */
const DARK_OFFSET_RATIO = 0.15;
/**
 * The direction in (log red / green, log blue / green) in which a change of color temperature moves every pixel, from
 * Wien's approximation at 610, 540 and 460 nm. Lighting and automatic white balance vary mostly along it.
 */
const TEMPERATURE_AXIS = [0.55, -0.835];
/** Limits on the median difference along that axis, and perpendicular to it (green to magenta). */
const MAX_TEMPERATURE_SHIFT = 0.5;
const MAX_TINT_SHIFT = 0.09;
/** A sample contradicts the match if its difference is this far from the median difference. */
const MIN_CONTRADICTION = 0.45;
const MAX_CONTRADICTION_RATIO = 0.1;

type Rgb = [red: number, green: number, blue: number];

/** Returns the mean color around the depth pixel (`x`, `y`), or undefined if a channel is saturated. */
function sampleColor({ color, depth }: Frame, x: number, y: number): Rgb | undefined {
  const getColorIndex = (position: number, size: number) =>
    Math.min(Math.max(Math.floor(position * size), 0), size - 1);
  const mean: Rgb = [0, 0, 0];
  for (let dy = -1; dy <= 1; dy++) {
    const row = getColorIndex((y + 0.5) / depth.height + dy * PATCH_SPACING, color.height);
    for (let dx = -1; dx <= 1; dx++) {
      const column = getColorIndex((x + 0.5) / depth.width + dx * PATCH_SPACING, color.width);
      for (let channel = 0; channel < 3; channel++) {
        const value = color.data[3 * (row * color.width + column) + channel];
        if (value >= SATURATED_VALUE) return undefined;
        mean[channel] += value / 9;
      }
    }
  }
  return mean;
}

/** Returns the colors in `reference` and in `frame` of a grid of points that are visible in both. */
function sampleColorPairs(reference: Frame, frame: Frame, referenceFromCamera: Pose): [Rgb, Rgb][] {
  const [{ width, height, fx, fy, cx, cy }, referenceCamera] = [frame.camera, reference.camera];
  const pairs: [Rgb, Rgb][] = [];
  for (let row = 0.5; row < GRID_ROWS; row++) {
    for (let column = 0.5; column < GRID_COLUMNS; column++) {
      const [x, y] = [Math.floor((column * width) / GRID_COLUMNS), Math.floor((row * height) / GRID_ROWS)];
      const depthM = frame.depth.data[y * width + x];
      if (!(depthM > 0)) continue;
      const pointM = transformPoint(referenceFromCamera, [((x - cx) / fx) * depthM, ((y - cy) / fy) * depthM, depthM]);
      const u = Math.round((referenceCamera.fx * pointM[0]) / pointM[2] + referenceCamera.cx);
      const v = Math.round((referenceCamera.fy * pointM[1]) / pointM[2] + referenceCamera.cy);
      if (!(u >= 0 && v >= 0 && u < referenceCamera.width && v < referenceCamera.height)) continue;
      const depthDifferenceM = Math.abs(reference.depth.data[v * referenceCamera.width + u] - pointM[2]);
      if (!(depthDifferenceM < MAX_DEPTH_DIFFERENCE_RATIO * pointM[2])) continue;
      const [expected, actual] = [sampleColor(reference, u, v), sampleColor(frame, x, y)];
      if (expected && actual) pairs.push([expected, actual]);
    }
  }
  return pairs;
}

/** Returns each color's log chromaticity as coordinates along and perpendicular to `TEMPERATURE_AXIS`. */
function computeChromaticities(colors: readonly Rgb[]): [temperature: number, tint: number][] {
  const offset = 1 + (DARK_OFFSET_RATIO * colors.flat().reduce((sum, value) => sum + value, 0)) / (3 * colors.length);
  const [axisRed, axisBlue] = TEMPERATURE_AXIS;
  return colors.map(([red, green, blue]) => {
    const [logRed, logBlue] = [red, blue].map((value) => Math.log((value + offset) / (green + offset)));
    return [axisRed * logRed + axisBlue * logBlue, axisRed * logBlue - axisBlue * logRed];
  });
}

/** Whether exposure and color temperature explain the color differences of the surfaces that both frames observe. */
export function passesColorVerification(reference: Frame, frame: Frame, referenceFromCamera: Pose): boolean {
  const pairs = sampleColorPairs(reference, frame, referenceFromCamera);
  if (pairs.length === 0) return true;
  const [expected, actual] = [0, 1].map((side) => computeChromaticities(pairs.map((pair) => pair[side])));
  const [temperatures, tints] = [0, 1].map((axis) => actual.map((value, index) => value[axis] - expected[index][axis]));
  const [temperatureShift, tintShift] = [temperatures, tints].map(computeUpperMedian);
  const contradictionCount = temperatures.filter(
    (temperature, index) => Math.hypot(temperature - temperatureShift, tints[index] - tintShift) > MIN_CONTRADICTION,
  ).length;
  return (
    Math.abs(temperatureShift) < MAX_TEMPERATURE_SHIFT &&
    Math.abs(tintShift) < MAX_TINT_SHIFT &&
    contradictionCount < MAX_CONTRADICTION_RATIO * pairs.length
  );
}
