import { z } from 'zod';
import type { AnnotationMask } from './annotated-image.js';

export type PixelPoint = readonly [x: number, y: number];

/** An annotated image region. Pixel corners have integer coordinates. */
export interface AnnotationShape {
  readonly classIndex: number;
  /** Calls `onSpan` for each horizontal pixel span [`left`, `right`) in row `y`. Spans may exceed the image bounds. */
  forEachSpan(onSpan: (y: number, left: number, right: number) => void, height: number): void;
}

export const imageSideSchema = z.int().min(1).max(16_384);

/** Creates the union of the polygons `outlines` (in pixels), each filled with the even-odd rule. */
export function createPolygonShape(classIndex: number, outlines: readonly (readonly PixelPoint[])[]): AnnotationShape {
  return {
    classIndex,
    forEachSpan(onSpan, height) {
      for (const points of outlines) {
        const crossings: number[][] = [];
        points.forEach(([x1, y1], index) => {
          const [x2, y2] = points[(index + 1) % points.length];
          const end = Math.min(height, Math.round(Math.max(y1, y2)));
          for (let y = Math.max(0, Math.round(Math.min(y1, y2))); y < end; y++) {
            (crossings[y] ??= []).push(Math.round(x1 + ((y + 0.5 - y1) * (x2 - x1)) / (y2 - y1)));
          }
        });
        crossings.forEach((xs, y) => {
          xs.sort((a, b) => a - b);
          for (let i = 0; i < xs.length; i += 2) onSpan(y, xs[i], xs[i + 1]);
        });
      }
    },
  };
}

export const createRectangleOutline = ([x1, y1]: PixelPoint, [x2, y2]: PixelPoint): PixelPoint[] => [
  [x1, y1],
  [x2, y1],
  [x2, y2],
  [x1, y2],
];

export function createCircleOutline([x, y]: PixelPoint, rimPoint: PixelPoint): PixelPoint[] {
  const radius = Math.hypot(rimPoint[0] - x, rimPoint[1] - y);
  const angles = Array.from({ length: 64 }, (_, i) => (Math.PI * i) / 32);
  return angles.map((angle) => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)]);
}

/** Creates a shape from the nonzero pixels of `mask`, whose top-left corner is at (`left`, `top`) in pixels. */
export function createBitmapShape(
  classIndex: number,
  mask: AnnotationMask,
  [left, top]: PixelPoint = [0, 0],
): AnnotationShape {
  return {
    classIndex,
    forEachSpan(onSpan) {
      for (let y = 0; y < mask.height; y++) {
        for (let x = 0, row = y * mask.width; x < mask.width; x++) {
          const start = x;
          while (x < mask.width && mask.data[row + x]) x++;
          if (x > start) onSpan(top + y, left + start, left + x);
        }
      }
    },
  };
}

/** Rasterizes `shapes` in order of decreasing area, because background outlines often include the objects in front. */
export function rasterizeShapes(shapes: readonly AnnotationShape[], width: number, height: number): AnnotationMask {
  const spans = shapes.map((shape) => {
    const runs: [start: number, end: number][] = [];
    const clampX = (x: number) => Math.min(width, Math.max(0, x));
    shape.forEachSpan((y, left, right) => {
      if (y >= 0 && y < height) runs.push([y * width + clampX(left), y * width + clampX(right)]);
    }, height);
    return { classIndex: shape.classIndex, runs, area: runs.reduce((sum, [start, end]) => sum + end - start, 0) };
  });
  const data = new Uint8Array(width * height);
  for (const { classIndex, runs } of spans.sort((a, b) => b.area - a.area)) {
    for (const [start, end] of runs) data.fill(classIndex, start, end);
  }
  return { width, height, data };
}
