// A textured box-shaped room with box obstacles, ray-cast analytically and independently of the kernels.
import { resizeCamera } from '../core/geometry/camera.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { createPoseFromAxes, toColumnMajor } from '../core/geometry/pose.js';
import { createSeededRandom } from '../core/runtime/random.js';
import { createSegmentationFromLabels } from '../core/labels/segmentation.js';

export const ROOM = { minCorner: [-2, -1.6, 0], maxCorner: [2.2, 1.8, 2.5] };
export const CABINET = { minCorner: [1.3, -0.7, 0], maxCorner: [1.9, 0.1, 0.9], label: 3 };
export const VGA_CAMERA = { width: 640, height: 480, fx: 520, fy: 515, cx: 322, cy: 236 };
export const SMALL_CAMERA = resizeCamera(VGA_CAMERA, 160, 120);

/** Pose of an optical frame at `position` (m), rotated left of +x by `yaw` and pitched down by `pitch` (rad). */
export function createCameraPose(position, yaw, pitch = 0.35) {
  const [cos, sin, cosPitch, sinPitch] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  return createPoseFromAxes(
    [sin, -cos, 0],
    [-sinPitch * cos, -sinPitch * sin, -cosPitch],
    [cosPitch * cos, cosPitch * sin, -sinPitch],
    position,
  );
}

export function getIntensity([x, y, z]) {
  return (
    0.5 +
    0.17 * Math.sin(7 * x + 3 * y * y + 2 * z) +
    0.17 * Math.sin(5 * y - 9 * z + 2 * x * x) * Math.cos(4 * x + 6 * y)
  );
}

function intersectBox({ minCorner: min, maxCorner: max }, origin, direction) {
  let [entryDistance, exitDistance] = [-Infinity, Infinity];
  for (let axis = 0; axis < 3; axis++) {
    const a = (min[axis] - origin[axis]) / direction[axis];
    const b = (max[axis] - origin[axis]) / direction[axis];
    entryDistance = Math.max(entryDistance, Math.min(a, b));
    exitDistance = Math.min(exitDistance, Math.max(a, b));
  }
  return [entryDistance, exitDistance];
}

const labelsByColor = new WeakMap();

export function renderFrame(
  pose,
  stampS,
  { camera = SMALL_CAMERA, blocks = [CABINET], noiseM = 0, gain = 1, room = ROOM } = {},
) {
  const { width, height, fx, fy, cx, cy } = camera;
  const m = toColumnMajor(pose);
  const random = createSeededRandom(Math.round(1000 * stampS));
  const depth = new Float32Array(width * height);
  const color = new Uint8Array(3 * width * height);
  const labels = new Uint16Array(width * height);
  for (let index = 0; index < depth.length; index++) {
    const [u, v] = [((index % width) - cx) / fx, (Math.floor(index / width) - cy) / fy];
    const ray = [m[0] * u + m[4] * v + m[8], m[1] * u + m[5] * v + m[9], m[2] * u + m[6] * v + m[10]];
    let depthM = intersectBox(room, pose.translation, ray)[1];
    labels[index] = pose.translation[2] + depthM * ray[2] < 1e-6 ? 2 : 1;
    for (const block of blocks) {
      const [entryDistance, exitDistance] = intersectBox(block, pose.translation, ray);
      if (entryDistance > 0 && entryDistance < exitDistance && entryDistance < depthM)
        [depthM, labels[index]] = [entryDistance, block.label];
    }
    const intensity = gain * getIntensity(ray.map((component, axis) => pose.translation[axis] + depthM * component));
    color.set(
      [255 * intensity, 230 * intensity, 180 * intensity].map((value) => Math.min(value, 255)),
      3 * index,
    );
    depth[index] = depthM + noiseM * Math.sqrt(12) * (random() - 0.5);
  }
  const frame = { stampS, camera, depth: { width, height, data: depth }, color: { width, height, data: color } };
  labelsByColor.set(frame.color, { width, height, data: labels });
  return frame;
}

/** A segmenter that returns each image's ground-truth labels, transformed by `mapLabel`, after `delay` resolves. */
export function createGroundTruthSegmenter({ change: mapLabel = (label) => label, delay = async () => {} } = {}) {
  return {
    labelSet: LABEL_SETS.nyu40,
    async segment(color) {
      const groundTruth = labelsByColor.get(color);
      const data = groundTruth.data.map(mapLabel);
      await delay();
      return createSegmentationFromLabels({ ...groundTruth, data }, 0.9);
    },
  };
}

function getDistanceToBox({ minCorner: min, maxCorner: max }, point) {
  const axisDistances = point.map((value, axis) => Math.max(min[axis] - value, value - max[axis]));
  return Math.abs(
    Math.hypot(...axisDistances.map((distance) => Math.max(distance, 0))) + Math.min(Math.max(...axisDistances), 0),
  );
}

export function getDistanceToSurface(point, boxes = [ROOM, CABINET]) {
  return Math.min(...boxes.map((box) => getDistanceToBox(box, point)));
}

export function getPoints({ positionsM }) {
  return Array.from({ length: positionsM.length / 3 }, (_, index) => [
    ...positionsM.subarray(3 * index, 3 * index + 3),
  ]);
}

/** Camera pose at frame `index` of a handheld sweep at 30 Hz. */
export function getSweepPose(index) {
  const t = index / 30;
  return createCameraPose(
    [-0.3 + 0.25 * t, 0.2 * Math.sin(2 * t), 1.3 + 0.05 * Math.sin(5 * t)],
    0.6 * t - 0.3,
    0.35 + 0.1 * Math.sin(3 * t),
  );
}
