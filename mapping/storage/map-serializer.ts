// Converts between the in-memory map and the records of `map-records.ts`, field by field.
import type { LabelSet } from '../../core/labels/labels.js';
import type { Pose } from '../../core/geometry/pose.js';
import {
  deserializeCamera,
  deserializePose,
  serializeCamera,
  serializeLabelSet,
  serializePose,
} from '../../core/io/stored-types.js';
import type { PoseGraphEdge } from '../pose-graph/edge.js';
import type { KeyframeImages } from '../pose-graph/keyframe-images.js';
import type { InstanceRegistry } from '../objects/instance-tracker.js';
import type { SURFEL_ARRAYS } from '../surfels/surfel-map.js';
import { MAP_FORMAT_VERSION, type RecordOf } from './map-records.js';

export type ChunkArrays = Record<(typeof SURFEL_ARRAYS)[number], Uint8Array>;

/** In this type and the next, `anchor` is a keyframe id. */
export interface SavedChunk extends ChunkArrays {
  readonly id: number;
  readonly anchor: number;
  readonly appliedMapFromAnchor: Pose;
}

export interface SavedFrame {
  readonly stampS: number;
  readonly anchor: number;
  readonly anchorFromCamera: Pose;
}

export interface SavedKeyframe {
  readonly mapFromCamera: Pose;
  readonly submapId: number;
}

/** The state that every checkpoint writes in full. */
export interface CommitState {
  /** In id order. */
  readonly keyframes: readonly SavedKeyframe[];
  readonly edges: readonly PoseGraphEdge[];
  readonly chunkIds: readonly number[];
  readonly mainSubmapId: number;
  readonly isInSourceFrame: boolean;
  readonly objects: InstanceRegistry;
}

export function serializeHeader(labelSet: LabelSet, mapFromSource: Pose | undefined): RecordOf<'header'> {
  const record: RecordOf<'header'> = {
    type: 'header',
    version: MAP_FORMAT_VERSION,
    labelSet: serializeLabelSet(labelSet),
  };
  if (mapFromSource) record.mapFromSource = serializePose(mapFromSource);
  return record;
}

export function serializeKeyframeImages(id: number, images: KeyframeImages): RecordOf<'keyframe'> {
  return {
    stampS: images.stampS,
    camera: serializeCamera(images.camera),
    colorJpeg: images.colorJpeg,
    depthPng: images.depthPng,
    type: 'keyframe',
    id,
  };
}

export function deserializeKeyframeImages(record: RecordOf<'keyframe'>): KeyframeImages {
  return {
    stampS: record.stampS,
    camera: deserializeCamera(record.camera),
    colorJpeg: record.colorJpeg,
    depthPng: record.depthPng,
  };
}

export function serializeChunk(chunk: SavedChunk): RecordOf<'chunk'> {
  return {
    type: 'chunk',
    id: chunk.id,
    anchor: chunk.anchor,
    placedAt: serializePose(chunk.appliedMapFromAnchor),
    places: chunk.positions,
    looks: chunk.attributes,
    labels: chunk.labels,
  };
}

export function deserializeChunk(record: RecordOf<'chunk'>): SavedChunk {
  return {
    id: record.id,
    anchor: record.anchor,
    appliedMapFromAnchor: deserializePose(record.placedAt),
    positions: record.places,
    attributes: record.looks,
    labels: record.labels,
  };
}

export function serializeFrames(frames: readonly SavedFrame[]): RecordOf<'frames'> {
  return {
    type: 'frames',
    frames: frames.map((frame) => ({
      stampS: frame.stampS,
      anchor: frame.anchor,
      anchorFromCamera: serializePose(frame.anchorFromCamera),
    })),
  };
}

export function deserializeFrames(record: RecordOf<'frames'>): SavedFrame[] {
  return record.frames.map((frame): SavedFrame => ({
    stampS: frame.stampS,
    anchor: frame.anchor,
    anchorFromCamera: deserializePose(frame.anchorFromCamera),
  }));
}

function serializeObjects(objects: InstanceRegistry): RecordOf<'commit'>['objects'] {
  return {
    lastId: objects.lastId,
    known: objects.instances.map((object) => ({
      id: object.id,
      label: object.label,
      sizeM: object.sizeM,
      holds: object.anchoredBoxes.map((anchoredBox) => ({
        anchor: anchoredBox.anchor,
        anchorFromBox: serializePose(anchoredBox.anchorFromBox),
      })),
      missed: object.missedUpdates,
    })),
  };
}

function deserializeObjects(record: RecordOf<'commit'>['objects']): InstanceRegistry {
  return {
    lastId: record.lastId,
    instances: record.known.map((object) => ({
      id: object.id,
      label: object.label,
      sizeM: object.sizeM,
      anchoredBoxes: object.holds.map((anchoredBox) => ({
        anchor: anchoredBox.anchor,
        anchorFromBox: deserializePose(anchoredBox.anchorFromBox),
      })),
      missedUpdates: object.missed,
    })),
  };
}

export function serializeCommit(state: CommitState): RecordOf<'commit'> {
  return {
    type: 'commit',
    keyframes: state.keyframes.map((keyframe) => ({
      mapFromCamera: serializePose(keyframe.mapFromCamera),
      piece: keyframe.submapId,
    })),
    edges: state.edges.map((edge) => ({
      from: edge.from,
      to: edge.to,
      fromFromTo: serializePose(edge.fromFromTo),
      isLoop: edge.isLoop,
      slipM: edge.unobservedDriftM,
    })),
    chunks: [...state.chunkIds],
    mainPiece: state.mainSubmapId,
    isInSourceFrame: state.isInSourceFrame,
    objects: serializeObjects(state.objects),
  };
}

export function deserializeCommit(record: RecordOf<'commit'>): CommitState {
  return {
    keyframes: record.keyframes.map((keyframe) => ({
      mapFromCamera: deserializePose(keyframe.mapFromCamera),
      submapId: keyframe.piece,
    })),
    edges: record.edges.map((edge) => ({
      from: edge.from,
      to: edge.to,
      fromFromTo: deserializePose(edge.fromFromTo),
      isLoop: edge.isLoop,
      unobservedDriftM: edge.slipM,
    })),
    chunkIds: record.chunks,
    mainSubmapId: record.mainPiece,
    isInSourceFrame: record.isInSourceFrame,
    objects: deserializeObjects(record.objects),
  };
}
