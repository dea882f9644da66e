// The semfuse message types. The `.msg` files in this directory define them and document their fields.
import type { LabelSet } from '../core/labels/labels.js';
import { createMessageType } from './codec.js';
import type { Header } from './standard.js';

export interface ClassMetrics {
  readonly id: number;
  readonly name: string;
  readonly accuracy: number;
  readonly iou: number;
  readonly points: number;
}

export interface Metrics {
  readonly header: Header;
  readonly final: boolean;
  readonly problem: string;
  readonly ate_rmse_m: number;
  readonly ate_pairs: number;
  readonly latest_error_m: number;
  readonly label_set: string;
  readonly accuracy: number;
  readonly miou: number;
  readonly fiou: number;
  readonly coverage: number;
  readonly protocol: string;
  readonly classes: readonly ClassMetrics[];
}
export const Metrics = createMessageType<Metrics>('semfuse_msgs/msg/Metrics');

export const LabelSetMessage = createMessageType<LabelSet>('semfuse_msgs/msg/LabelSet');

export interface MapperStatus {
  readonly header: Header;
  readonly tracking: 'waiting' | 'tracking' | 'degenerate' | 'apart' | 'blind' | 'lost' | 'paused';
  readonly frames: number;
  readonly tracked: number;
  readonly apart: number;
  readonly blind: number;
  readonly dropped: number;
  readonly unreadable: number;
  readonly labelled: number;
  readonly surfels: number;
  readonly keyframes: number;
  readonly loops: number;
  readonly pieces: number;
  readonly map_mb: number;
  readonly map_ms: number;
  readonly label_set: string;
  readonly own_odometry: boolean;
  readonly finished: boolean;
}
export const MapperStatus = createMessageType<MapperStatus>('semfuse_msgs/msg/MapperStatus');

export interface LabelerStatus {
  readonly header: Header;
  readonly state: 'waiting' | 'labelling' | 'labelled' | 'failed';
  readonly method: string;
  readonly detail: string;
  readonly label_set: string;
  readonly untrained: boolean;
}
export const LabelerStatus = createMessageType<LabelerStatus>('semfuse_msgs/msg/LabelerStatus');

export interface PlayerStatus {
  readonly header: Header;
  readonly total: number;
  readonly played: number;
  readonly skipped: number;
  readonly finished: boolean;
}
export const PlayerStatus = createMessageType<PlayerStatus>('semfuse_msgs/msg/PlayerStatus');
