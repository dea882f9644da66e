// The library's type declarations reach this module, so it must not import types that need Node's or TypeGPU's.

/** The `state` of the latest frame's `TrackedCameraPose`, `lost` if it has none, or `waiting` before the first pose. */
export type TrackingState = 'tracking' | 'apart' | 'blind' | 'waiting' | 'lost';

/** Descriptions of the devices that run the kernels and the network. */
export interface DeviceDescriptions {
  readonly kernels: string;
  readonly network: string | null;
}

/** A snapshot of a `MappingSession`. */
export interface MappingStatistics {
  readonly trackingState: TrackingState;
  /** Whether the scene left a direction of the latest frame's pose to the motion prior. */
  readonly isDegenerate: boolean;
  /** Frames processed in this session. This and the next four counts include the frames of replaced maps. */
  readonly frameCount: number;
  /** Frames with a pose, including unmerged and dead-reckoning frames. */
  readonly posedFrameCount: number;
  /** Frames in submaps that are not merged with the main submap. */
  readonly unmergedFrameCount: number;
  /** Frames of the main submap that have the source's pose because tracking failed. */
  readonly deadReckoningFrameCount: number;
  /** The number of fused segmentations. */
  readonly segmentationCount: number;
  /** Frames with a pose since the current map was created or loaded. */
  readonly currentMapFrameCount: number;
  readonly surfelCount: number;
  readonly keyframeCount: number;
  readonly loopCount: number;
  readonly submapCount: number;
  readonly mapBytes: number;
  /** Mean wall time per frame, excluding the time spent waiting for the segmenter. */
  readonly meanMappingMs: number;
}
