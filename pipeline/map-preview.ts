import sharp from 'sharp';
import type { MapCloud } from '../core/geometry/cloud.js';
import { toSharpImage } from '../core/io/images.js';
import { createLabelPalette, UNLABELED_COLOR, type LabelClass, type LabelSet } from '../core/labels/labels.js';
import { createPoseFromAxes, invertPose, transformPoints, type Pose, type Vec3 } from '../core/geometry/pose.js';

const PANEL_SIZE_PX = { width: 860, height: 760 };
const LEGEND_WIDTH_PX = 230;
const LEGEND_ROW_HEIGHT_PX = 24;
const BACKGROUND_GRAY_LEVEL = 24;
const VIEW_PITCH_RAD = 0.8;
const SPLAT_SIZE_M = 0.022;

/** Returns `viewFromMap` for a downward-pitched view whose heading is opposite to the mean horizontal normal. */
function computeViewFromMap({ normals }: MapCloud): Pose {
  let [normalSumX, normalSumY] = [0, 0];
  for (let offset = 0; offset < normals.length; offset += 3) {
    normalSumX += normals[offset];
    normalSumY += normals[offset + 1];
  }
  const headingRad = Math.atan2(-normalSumY, -normalSumX);
  const [cos, sin] = [Math.cos(headingRad), Math.sin(headingRad)];
  const [cosPitch, sinPitch] = [Math.cos(VIEW_PITCH_RAD), Math.sin(VIEW_PITCH_RAD)];
  const forward: Vec3 = [cosPitch * cos, cosPitch * sin, -sinPitch];
  return invertPose(
    createPoseFromAxes([sin, -cos, 0], [-sinPitch * cos, -sinPitch * sin, -cosPitch], forward, [0, 0, 0]),
  );
}

/** Returns the center and extent along `axis`, between the 0.2 and 99.8 percentiles to exclude outliers. */
function computeAxisRange(points: Float32Array, axis: number): { centerM: number; length: number } {
  const stride = Math.ceil(points.length / 3 / 20_000);
  const values = Float32Array.from(
    { length: Math.ceil(points.length / 3 / stride) },
    (_, i) => points[3 * stride * i + axis],
  ).sort();
  const [minM, maxM] = [0.002, 0.998].map((quantile) => values[Math.floor(quantile * values.length)]);
  return { centerM: (minM + maxM) / 2, length: Math.max(maxM - minM, 0.1) };
}

/**
 * Z-buffers the view-frame points, and returns each pixel's point index, or -1. Back faces are culled, which removes a
 * room's near walls and ceiling.
 */
function rasterizePoints(points: Float32Array, normals: Float32Array): Int32Array {
  const { width, height } = PANEL_SIZE_PX;
  const pointByPixel = new Int32Array(width * height).fill(-1);
  if (points.length === 0) return pointByPixel;
  const [rangeX, rangeY] = [computeAxisRange(points, 0), computeAxisRange(points, 1)];
  const pixelsPerM = 0.94 * Math.min(width / rangeX.length, height / rangeY.length);
  const splatSizePx = Math.min(Math.ceil(SPLAT_SIZE_M * pixelsPerM), 6);
  for (let point = 0; 3 * point < points.length; point++) {
    if (normals[3 * point + 2] > 0) continue;
    const left = Math.round((points[3 * point] - rangeX.centerM) * pixelsPerM + (width - splatSizePx) / 2);
    const top = Math.round((points[3 * point + 1] - rangeY.centerM) * pixelsPerM + (height - splatSizePx) / 2);
    for (let y = Math.max(top, 0); y < Math.min(top + splatSizePx, height); y++) {
      for (let x = Math.max(left, 0); x < Math.min(left + splatSizePx, width); x++) {
        const previousPoint = pointByPixel[y * width + x];
        if (previousPoint < 0 || points[3 * point + 2] < points[3 * previousPoint + 2])
          pointByPixel[y * width + x] = point;
      }
    }
  }
  return pointByPixel;
}

/** Returns an SVG legend of the most frequent classes, limited to the panel's height. */
function createLegendSvg({ labels }: MapCloud, { classes }: LabelSet): Buffer {
  const counts = new Float64Array(2 ** 16);
  for (let point = 0; point < labels.length; point++) counts[labels[point]]++;
  const entries: LabelClass[] = [...classes, { id: 0, name: 'unlabelled', color: UNLABELED_COLOR }];
  const rows = entries
    .filter(({ id }) => counts[id] >= 0.0005 * labels.length && counts[id] > 0)
    .sort((a, b) => counts[b.id] - counts[a.id])
    .slice(0, Math.floor(PANEL_SIZE_PX.height / LEGEND_ROW_HEIGHT_PX) - 1)
    .map(({ id, name, color }, row) => {
      const y = LEGEND_ROW_HEIGHT_PX * (row + 1);
      const text = name
        .replace(/^(.{17}).{2,}$/u, '$1…')
        .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
      return `<rect x="4" y="${y - 13}" width="16" height="16" rx="3" fill="rgb(${color.join()})"/>
        <text x="28" y="${y}">${text}</text>
        <text x="${LEGEND_WIDTH_PX - 14}" y="${y}" text-anchor="end" fill="#999">${((100 * counts[id]) / labels.length).toFixed(1)} %</text>`;
    });
  return Buffer.from(`<svg xmlns="http://www.w3.org/2000/svg" width="${LEGEND_WIDTH_PX}" height="${PANEL_SIZE_PX.height}"
    font-family="sans-serif" font-size="14" fill="#eee">${rows.join('')}</svg>`);
}

/**
 * Renders a PNG of a z-up cloud in meters, from an oblique orthographic view. Its panels are RGB color, label color and
 * a legend.
 */
export async function renderMapPreview(cloud: MapCloud, labelSet: LabelSet): Promise<Buffer> {
  const viewFromMap = computeViewFromMap(cloud);
  const normals = transformPoints(viewFromMap, cloud.normals);
  const pointByPixel = rasterizePoints(transformPoints(viewFromMap, cloud.positionsM), normals);
  const palette = createLabelPalette(labelSet);
  const width = 2 * PANEL_SIZE_PX.width + LEGEND_WIDTH_PX;
  const data = new Uint8Array(3 * width * PANEL_SIZE_PX.height).fill(BACKGROUND_GRAY_LEVEL);
  for (let pixel = 0; pixel < pointByPixel.length; pixel++) {
    const point = pointByPixel[pixel];
    if (point < 0) continue;
    const offset = 3 * (Math.floor(pixel / PANEL_SIZE_PX.width) * width + (pixel % PANEL_SIZE_PX.width));
    const shading =
      0.68 + 0.32 * (0.35 * normals[3 * point] - 0.55 * normals[3 * point + 1] - 0.75 * normals[3 * point + 2]);
    for (let channel = 0; channel < 3; channel++) {
      data[offset + channel] = cloud.colors[3 * point + channel];
      data[offset + 3 * PANEL_SIZE_PX.width + channel] = shading * palette[3 * cloud.labels[point] + channel];
    }
  }
  // Copied row by row, because sharp's compositing would convert the entire image to floats with an alpha channel.
  const background = { r: BACKGROUND_GRAY_LEVEL, g: BACKGROUND_GRAY_LEVEL, b: BACKGROUND_GRAY_LEVEL };
  const legend = await sharp(createLegendSvg(cloud, labelSet)).flatten({ background }).raw().toBuffer();
  for (let y = 0; y < PANEL_SIZE_PX.height; y++)
    data.set(
      legend.subarray(3 * y * LEGEND_WIDTH_PX, 3 * (y + 1) * LEGEND_WIDTH_PX),
      3 * (y * width + 2 * PANEL_SIZE_PX.width),
    );
  return toSharpImage({ width, height: PANEL_SIZE_PX.height, data }).png({ compressionLevel: 3 }).toBuffer();
}
