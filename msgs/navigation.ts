// Messages for planners and viewers: occupancy grids, object detections and markers.
import type { LabelClass } from '../core/labels/labels.js';
import { IDENTITY, type Pose, type Vec3 } from '../core/geometry/pose.js';
import { createMessageType } from './codec.js';
import { toPoseMessage } from './poses.js';
import type { Header, Marker, PoseMessage, Time, Vector3 } from './standard.js';

const [CUBE, LINE_STRIP, TEXT] = [1, 4, 9];
const DELETE_ALL = 3;
const TEXT_HEIGHT_M = 0.07;

export interface OccupancyGrid {
  readonly header: Header;
  readonly info: {
    readonly map_load_time: Time;
    readonly resolution: number;
    readonly width: number;
    readonly height: number;
    readonly origin: PoseMessage;
  };
  readonly data: Int8Array;
}
export const OccupancyGrid = createMessageType<OccupancyGrid>('nav_msgs/msg/OccupancyGrid');

export interface MarkerArray {
  readonly markers: readonly Partial<Marker & { id: number; action: number; text: string }>[];
}
export const MarkerArray = createMessageType<MarkerArray>('visualization_msgs/msg/MarkerArray');

export interface Detection3DArray {
  readonly header: Header;
  readonly detections: readonly {
    readonly header: Header;
    readonly results: readonly { hypothesis: { class_id: string; score: number }; pose: { pose: PoseMessage } }[];
    readonly bbox: { readonly center: PoseMessage; readonly size: Vector3 };
    readonly id: string;
  }[];
}
export const Detection3DArray = createMessageType<Detection3DArray>('vision_msgs/msg/Detection3DArray');

export interface ObjectBox {
  readonly id: number;
  readonly labelClass: LabelClass;
  readonly confidence: number;
  readonly pose: Pose;
  readonly sizeM: Vec3;
}

const toVector = ([x, y, z]: Vec3): Vector3 => ({ x, y, z });

/** Returns markers that replace all previous ones: a box and a caption per object, both with the object's id. */
export function toObjectMarkers(header: Header, objects: readonly ObjectBox[]): MarkerArray {
  const markers = objects.flatMap(({ id, labelClass, confidence, pose, sizeM }) => {
    const [r, g, b] = labelClass.color.map((value) => value / 255);
    const [x, y, z] = pose.translation;
    const captionPose = toPoseMessage({ ...IDENTITY, translation: [x, y, z + sizeM[2] / 2 + TEXT_HEIGHT_M] });
    const box = { type: CUBE, pose: toPoseMessage(pose), scale: toVector(sizeM), color: { r, g, b, a: 0.25 } };
    const caption = {
      type: TEXT,
      pose: captionPose,
      scale: { x: 0, y: 0, z: TEXT_HEIGHT_M },
      color: { r, g, b, a: 1 },
    };
    return [
      { header, ns: 'boxes', id, ...box },
      { header, ns: 'names', id, ...caption, text: `${labelClass.name} ${id} (${Math.round(100 * confidence)}%)` },
    ];
  });
  return { markers: [{ header, action: DELETE_ALL }, ...markers] };
}

export function toDetections(header: Header, objects: readonly ObjectBox[]): Detection3DArray {
  const detections = objects.map(({ id, labelClass, confidence, pose, sizeM }) => ({
    header,
    results: [{ hypothesis: { class_id: labelClass.name, score: confidence }, pose: { pose: toPoseMessage(pose) } }],
    bbox: { center: toPoseMessage(pose), size: toVector(sizeM) },
    id: String(id),
  }));
  return { header, detections };
}

export function toTrajectoryMarker(header: Header, positionsM: readonly Vec3[]): Marker {
  return {
    header,
    ns: 'trail',
    type: LINE_STRIP,
    pose: toPoseMessage(IDENTITY),
    scale: { x: 0.025, y: 1, z: 1 },
    color: { r: 1, g: 0.2, b: 0.6, a: 1 },
    points: positionsM.map(toVector),
  };
}
