// The library's public data types (docs/library.md). They import nothing, so internal renames cannot change them;
// conversions.ts translates at the boundary.

/** A pinhole camera in pixels. Pixel centers lie at integers. The axes are optical: x right, y down, z forward. */
export interface Camera {
  readonly width: number;
  readonly height: number;
  readonly fx: number;
  readonly fy: number;
  readonly cx: number;
  readonly cy: number;
}

/** Row-major, with no padding. */
export interface Image<Pixels> {
  readonly width: number;
  readonly height: number;
  readonly data: Pixels;
}

/** Three bytes per pixel: red, green, blue. */
export type ColorImage = Image<Uint8Array>;
/** Meters along the optical axis. Anything but a positive finite number is an invalid measurement. */
export type DepthImage = Image<Float32Array>;
/** One class id per pixel; 0 is unlabeled. */
export type LabelImage = Image<Uint16Array>;

/** An RGB-D frame without distortion. `color` has the same field of view as `depth`, at any size. */
export interface Frame {
  readonly stampS: number;
  /** The intrinsics of `depth`. */
  readonly camera: Camera;
  readonly depth: DepthImage;
  readonly color: ColorImage;
}

/** A rigid transform: a translation in meters and a unit quaternion. */
export interface Pose {
  readonly translation: [x: number, y: number, z: number];
  readonly rotation: [x: number, y: number, z: number, w: number];
}

/** The pose of a camera's optical frame at a time in seconds. */
export interface StampedPose {
  readonly stampS: number;
  readonly pose: Pose;
}

/** Packed arrays, with three values per point for vectors. */
export interface LabeledCloud {
  readonly positionsM: Float32Array;
  /** 0 is unlabeled. */
  readonly labels: Uint16Array;
}

/** The surfels of a map, in the map frame. */
export interface MapCloud extends LabeledCloud {
  /** Unit length, facing the cameras that observed the surface. */
  readonly normals: Float32Array;
  /** Red, green, blue. */
  readonly colors: Uint8Array;
  /** The probability of each point's label. */
  readonly confidences: Float32Array;
}

/** The contents of a PLY file: a mesh, or a point cloud if `triangles` is empty. */
export interface Ply {
  readonly positionsM: Float32Array;
  /** Three vertex indices each, counterclockwise from the front. */
  readonly triangles: Uint32Array;
  readonly normals?: Float32Array;
  readonly colors?: Uint8Array;
  readonly labels?: Uint16Array;
  readonly confidences?: Float32Array;
  /** Each vertex's instance, renumbered from 1, or 0 for none. */
  readonly instances?: Uint16Array;
}

export interface LabelClass {
  /** From 1; 0 is unlabeled. */
  readonly id: number;
  readonly name: string;
  readonly color: readonly [red: number, green: number, blue: number];
}

export interface LabelSet {
  readonly name: string;
  readonly classes: readonly LabelClass[];
}

export type LabelSetName = 'nyu40' | 'nyu13' | 'scannet20';

/** Receives messages and the progress of long operations. */
export interface Reporter {
  info(message: string): void;
  warn(message: string): void;
  /** Called with `done` increasing to `total`. */
  progress(task: string, done: number, total: number, detail?: string): void;
}

/** Supplies or overrides a source's calibration and metadata. */
export interface SourceOptions {
  /** In pixels of the depth image. */
  readonly intrinsics?: readonly [fx: number, fy: number, cx: number, cy: number];
  readonly depthUnitsPerM?: number;
  /** Treat the images as undistorted, regardless of their calibration. */
  readonly rectified?: boolean;
  /** Selects one of a bag's cameras. */
  readonly camera?: string;
  /** The path of ScanNet's `scannetv2-labels.combined.tsv`, if it is not in the scan's directory or an ancestor. */
  readonly labelTable?: string;
  /** The split of NYUv2's labeled frames. Defaults to `all`. */
  readonly split?: 'train' | 'test' | 'all';
}

/** A frame whose color image is still compressed, and whose distortion is not removed. */
export interface EncodedFrame {
  /** `camera` is set only if color has a wider field of view than depth. */
  readonly color: { readonly format: 'jpeg' | 'png'; readonly bytes: Uint8Array; readonly camera?: Camera };
  readonly depth: DepthImage;
  /** In OpenCV's order. */
  readonly distortion?: { readonly model: 'radial' | 'fisheye'; readonly coefficients: readonly number[] };
}

/** A recording, real or generated. Labels are NYU40 ids, and all its ground truth shares one world frame. */
export interface Source {
  /** A description of the format, such as "TUM RGB-D folder". */
  readonly kind: string;
  readonly camera: Camera;
  /** The timestamp of each frame in seconds, ascending. */
  readonly stampsS: readonly number[];
  /** Concurrent calls are allowed. Rejects with a `UserError` that names the file if the frame is unreadable. */
  readFrame(index: number): Promise<Frame>;
  readonly readEncoded?: (index: number) => Promise<EncodedFrame>;
  /** The valid `worldFromCamera` poses that the source provides, sorted by stamp, at any rate. May be empty. */
  readonly poses: readonly StampedPose[];
  /** Labeled points on the ground-truth surface. */
  readonly readSurface?: () => Promise<LabeledCloud>;
  /** The ground-truth label image of a frame, at the size of its depth. */
  readonly readLabels?: (index: number) => Promise<LabelImage>;
  /** The indices of the frames that `readLabels` accepts, ascending. Undefined if it accepts all. */
  readonly labelledFrames?: readonly number[];
  /** Each frame is a separate scene, and the stamps are only frame numbers. */
  readonly stills?: boolean;
  close(): void;
}

/** Each option but `live` corresponds to the `semfuse run` flag of that name, and has the same default. */
export interface MapperOptions {
  /** `track`: visual odometry only. `prior`: each frame's pose is the initial guess. `given`: it is used unchanged. */
  readonly poses?: 'track' | 'prior' | 'given';
  /** The segmentation model: a name, a path, or `none`. */
  readonly model?: string;
  /** The label set, such as `nyu13`. Defaults to the model's label set. */
  readonly classes?: string;
  /** Segment every Nth frame. */
  readonly every?: number;
  /** Depth measurements beyond this distance, in meters, are ignored. */
  readonly maxDepth?: number;
  /** The map's memory budget: a byte count, or a size such as `500MB`. */
  readonly maxMemory?: number | string;
  /** Enables loop closure. */
  readonly loops?: boolean;
  readonly device?: 'auto' | 'gpu' | 'cpu';
  /** The path of a saved map or a run directory from which mapping resumes. */
  readonly load?: string;
  /** Replaces each frame's `camera`, in pixels of the depth image. Unlike that, it may describe an off-center crop. */
  readonly intrinsics?: readonly [fx: number, fy: number, cx: number, cy: number];
  /** Never block on segmentation or loop closure, for a live camera. If false, mapping is deterministic. */
  readonly live?: boolean;
}

export interface CameraPose {
  /** The optical frame in the z-up map frame. It is discontinuous at a loop closure. */
  readonly mapFromCamera: Pose;
  /** The optical frame in the odometry frame. It is continuous, and accumulates drift. */
  readonly odomFromCamera: Pose;
  /** `apart`: in an unmerged submap. `blind`: dead reckoning from the provided poses, because tracking failed. */
  readonly state: 'tracking' | 'apart' | 'blind';
}

/** Concurrent calls are queued, and take effect in call order. */
export interface Mapper {
  readonly labelSet: LabelSet;
  /** Descriptions of the devices that run the kernels and the network. */
  readonly devices: { readonly kernels: string; readonly network: string | null };
  /** Tracks, fuses and labels a copy of `frame`. Resolves to undefined, and fuses nothing, if tracking is lost. */
  process(frame: Frame, worldFromCamera?: Pose): Promise<CameraPose | undefined>;
  /**
   * Returns each frame's optimized `mapFromCamera`. Like `cloud` and `save`, it first waits for pending segmentations
   * and loop closures.
   */
  trajectory(): Promise<StampedPose[]>;
  cloud(): Promise<MapCloud>;
  /** Writes a run directory. Rejects if `directory` contains results, unless `overwrite` is set. */
  save(directory: string, options?: { readonly overwrite?: boolean }): Promise<void>;
  /** Releases the device and terminates the worker threads, which otherwise keep the process alive. */
  close(): Promise<void>;
}
