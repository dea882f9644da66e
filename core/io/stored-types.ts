// The stored forms that several file formats share. Their keys are public (docs/formats.md): never rename them.
import type { Camera } from '../geometry/camera.js';
import type { LabelClass, LabelSet } from '../labels/labels.js';
import type { Pose } from '../geometry/pose.js';

export interface PoseRecord {
  translation: [number, number, number];
  rotation: [number, number, number, number];
}

export interface CameraRecord {
  width: number;
  height: number;
  fx: number;
  fy: number;
  cx: number;
  cy: number;
}

export interface LabelClassRecord {
  id: number;
  name: string;
  color: readonly [number, number, number];
}

export interface LabelSetRecord {
  name: string;
  classes: readonly LabelClassRecord[];
}

export const serializePose = (pose: Pose): PoseRecord => ({ translation: pose.translation, rotation: pose.rotation });

export const deserializePose = (record: PoseRecord): Pose => ({
  translation: record.translation,
  rotation: record.rotation,
});

export function serializeCamera(camera: Camera): CameraRecord {
  return { width: camera.width, height: camera.height, fx: camera.fx, fy: camera.fy, cx: camera.cx, cy: camera.cy };
}

export function deserializeCamera(record: CameraRecord): Camera {
  return { width: record.width, height: record.height, fx: record.fx, fy: record.fy, cx: record.cx, cy: record.cy };
}

export function serializeLabelClass(labelClass: LabelClass): LabelClassRecord {
  return { id: labelClass.id, name: labelClass.name, color: labelClass.color };
}

export function serializeLabelSet(labelSet: LabelSet): LabelSetRecord {
  return { name: labelSet.name, classes: labelSet.classes.map(serializeLabelClass) };
}

export function deserializeLabelSet(record: LabelSetRecord): LabelSet {
  return {
    name: record.name,
    classes: record.classes.map((entry): LabelClass => ({ id: entry.id, name: entry.name, color: entry.color })),
  };
}
