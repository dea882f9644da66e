import sharp from 'sharp';
import type { Source } from '../source.js';

/**
 * Adds `readEncoded` with JPEG color and depth rounded to millimeters, as a camera driver publishes them, to reduce bag
 * size.
 */
export function withEncodedFrames(source: Source): Source {
  return {
    ...source,
    async readEncoded(index) {
      const { color, depth } = await source.readFrame(index);
      for (let i = 0; i < depth.data.length; i++) depth.data[i] = Math.round(1000 * depth.data[i]) / 1000;
      const raw = { width: color.width, height: color.height, channels: 3 } as const;
      const bytes = await sharp(color.data, { raw }).jpeg({ quality: 92, optimiseCoding: false }).toBuffer();
      return { color: { format: 'jpeg', bytes }, depth };
    },
  };
}
