import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encodeScalarPng, toSharpImage } from '../core/io/images.js';
import { toColumnMajor } from '../core/geometry/pose.js';
import { renderFrame, SMALL_CAMERA, getSweepPose } from '../mapping/box-room.fixture.js';
import { createTempDirectory } from '../testing/support.js';

/** Writes `frameCount` frames of the box room in the 7-Scenes format, and returns the directory. */
export async function writeRecording(frameCount) {
  const directory = createTempDirectory();
  writeFileSync(
    join(directory, 'camera-intrinsics.txt'),
    `${SMALL_CAMERA.fx} 0 ${SMALL_CAMERA.cx}\n0 ${SMALL_CAMERA.fy} ${SMALL_CAMERA.cy}\n0 0 1\n`,
  );
  for (let index = 0; index < frameCount; index++) {
    const { color, depth } = renderFrame(getSweepPose(index), index);
    const basePath = join(directory, `frame-${String(index).padStart(6, '0')}`);
    const matrix = toColumnMajor(getSweepPose(index));
    writeFileSync(`${basePath}.color.png`, await toSharpImage(color).png().toBuffer());
    writeFileSync(
      `${basePath}.depth.png`,
      await encodeScalarPng({ ...depth, data: Uint16Array.from(depth.data, (z) => 1000 * z + 0.5) }),
    );
    writeFileSync(
      `${basePath}.pose.txt`,
      [0, 1, 2, 3].map((row) => [0, 4, 8, 12].map((columnOffset) => matrix[columnOffset + row]).join(' ')).join('\n'),
    );
  }
  return directory;
}
