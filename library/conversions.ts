// Field-by-field conversions between the public and internal types. Pixel and point arrays are shared, not copied.
import type { EncodedFrame } from '../bags/source.js';
import type { Camera } from '../core/geometry/camera.js';
import type { LabeledCloud, MapCloud } from '../core/geometry/cloud.js';
import type { Frame, Image } from '../core/geometry/frame.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { Ply } from '../core/io/ply.js';
import type { Pose, StampedPose } from '../core/geometry/pose.js';
import type * as Public from './types.js';

/** Returns a copy of `value` without its undefined properties, so that optional fields are absent. */
export const omitUndefined = <Value extends object>(value: Value): Value =>
  Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as Value;

/** The cameras that sources have returned. They are checked already, and may be a legitimate off-center crop. */
const sourceCameras = new WeakSet<Public.Camera>();

export const isSourceCamera = (camera: Public.Camera): boolean => sourceCameras.has(camera);

export function toPublicCamera({ width, height, fx, fy, cx, cy }: Camera): Public.Camera {
  const camera = { width, height, fx, fy, cx, cy };
  sourceCameras.add(camera);
  return camera;
}

export const fromPublicCamera = (camera: Public.Camera): Camera => ({
  width: camera.width,
  height: camera.height,
  fx: camera.fx,
  fy: camera.fy,
  cx: camera.cx,
  cy: camera.cy,
});

export const toPublicImage = <Pixels>(image: Image<Pixels>): Public.Image<Pixels> => ({
  width: image.width,
  height: image.height,
  data: image.data,
});

export const fromPublicImage = <Pixels>(image: Public.Image<Pixels>, data = image.data): Image<Pixels> => ({
  width: image.width,
  height: image.height,
  data,
});

export const toPublicFrame = (frame: Frame): Public.Frame => ({
  stampS: frame.stampS,
  camera: toPublicCamera(frame.camera),
  depth: toPublicImage(frame.depth),
  color: toPublicImage(frame.color),
});

export const toPublicEncodedFrame = ({ color, depth, distortion }: EncodedFrame): Public.EncodedFrame =>
  omitUndefined({
    color: omitUndefined({
      format: color.format,
      bytes: color.bytes,
      camera: color.camera && toPublicCamera(color.camera),
    }),
    depth: toPublicImage(depth),
    distortion: distortion && { model: distortion.model, coefficients: distortion.coefficients },
  });

export const toPublicPose = (pose: Pose): Public.Pose => ({
  translation: [...pose.translation],
  rotation: [...pose.rotation],
});

export const fromPublicPose = (pose: Public.Pose): Pose => ({
  translation: [...pose.translation],
  rotation: [...pose.rotation],
});

export const toPublicTrajectory = (poses: readonly StampedPose[]): Public.StampedPose[] =>
  poses.map((stamped) => ({ stampS: stamped.stampS, pose: toPublicPose(stamped.pose) }));

export const fromPublicTrajectory = (poses: readonly Public.StampedPose[]): StampedPose[] =>
  poses.map((stamped) => ({ stampS: stamped.stampS, pose: fromPublicPose(stamped.pose) }));

export const toPublicLabeledCloud = (cloud: LabeledCloud): Public.LabeledCloud => ({
  positionsM: cloud.positionsM,
  labels: cloud.labels,
});

export const toPublicMapCloud = (cloud: MapCloud): Public.MapCloud => ({
  ...toPublicLabeledCloud(cloud),
  normals: cloud.normals,
  colors: cloud.colors,
  confidences: cloud.confidences,
});

export const toPublicPly = (ply: Ply): Public.Ply =>
  omitUndefined({
    positionsM: ply.positionsM,
    triangles: ply.triangles,
    normals: ply.normals,
    colors: ply.colors,
    labels: ply.labels,
    confidences: ply.confidences,
    instances: ply.instances,
  });

export const toPublicLabelSet = (labelSet: LabelSet): Public.LabelSet => ({
  name: labelSet.name,
  classes: labelSet.classes.map((entry) => ({ id: entry.id, name: entry.name, color: entry.color })),
});
