// node 2-your-own-camera.mjs
// Passes external images and poses to the mapper. The camera translates parallel to a wall at a distance of 2 m.
import { depthFromUnits, openMapper } from 'semfuse';

const [width, height] = [320, 240];
const camera = { width, height, fx: 260, fy: 260, cx: 159.5, cy: 119.5 };
const depthMm = new Uint16Array(width * height).fill(2000);
const rgb = new Uint8Array(3 * width * height).fill(180);
// The optical frame has x right, y down and z forward. This quaternion (x, y, z, w) points it along the x axis
// of a z-up world frame.
const rotation = [-0.5, 0.5, -0.5, 0.5];

const mapper = await openMapper({ poses: 'given', model: 'none', live: true });
try {
  for (let index = 0; index < 10; index++) {
    const frame = {
      stampS: index / 30,
      camera,
      depth: depthFromUnits({ width, height, data: depthMm }, 1000),
      color: { width, height, data: rgb },
    };
    await mapper.process(frame, { translation: [0, 0.02 * index, 1], rotation });
  }
  const { positionsM } = await mapper.cloud();
  console.log(`${positionsM.length / 3} surfels, the first at x = ${positionsM[0].toFixed(2)} m`);
} finally {
  await mapper.close();
}
