// The standard ROS 2 messages that semfuse uses. Each name is both a TypeScript type and its codec.
import { createMessageType } from './codec.js';

export interface Time {
  readonly sec: number;
  readonly nanosec: number;
}

export interface Header {
  readonly stamp: Time;
  readonly frame_id: string;
}
export const Header = createMessageType<Header>('std_msgs/msg/Header');

export interface Vector3 {
  readonly x: number;
  readonly y: number;
  readonly z: number;
}

export interface Quaternion extends Vector3 {
  readonly w: number;
}

export interface PoseMessage {
  readonly position: Vector3;
  readonly orientation: Quaternion;
}

export interface PoseStamped {
  readonly header: Header;
  readonly pose: PoseMessage;
}
export const PoseStamped = createMessageType<PoseStamped>('geometry_msgs/msg/PoseStamped');

export interface Odometry {
  readonly header: Header;
  readonly child_frame_id: string;
  readonly pose: { readonly pose: PoseMessage; readonly covariance: Float64Array };
  readonly twist: {
    readonly twist: { readonly linear: Vector3; readonly angular: Vector3 };
    readonly covariance: Float64Array;
  };
}
export const Odometry = createMessageType<Odometry>('nav_msgs/msg/Odometry');

/** Covariances are 3 x 3. A first element of -1 marks a quantity that is not measured, and all zeros an unknown one. */
export interface Imu {
  readonly header: Header;
  readonly orientation: Quaternion;
  readonly orientation_covariance: Float64Array;
  readonly angular_velocity: Vector3;
  readonly angular_velocity_covariance: Float64Array;
  /** Specific force: +9.81 m/s² along the up direction at rest (REP 145). */
  readonly linear_acceleration: Vector3;
  readonly linear_acceleration_covariance: Float64Array;
}
export const Imu = createMessageType<Imu>('sensor_msgs/msg/Imu');

export interface Path {
  readonly header: Header;
  readonly poses: readonly PoseStamped[];
}
export const Path = createMessageType<Path>('nav_msgs/msg/Path');

export interface Transform {
  readonly translation: Vector3;
  readonly rotation: Quaternion;
}
export const Transform = createMessageType<Transform>('geometry_msgs/msg/Transform');

export interface TransformStamped {
  readonly header: Header;
  readonly child_frame_id: string;
  readonly transform: Transform;
}

export interface TFMessage {
  readonly transforms: readonly TransformStamped[];
}
export const TFMessage = createMessageType<TFMessage>('tf2_msgs/msg/TFMessage');

export interface ImageMessage {
  readonly header: Header;
  readonly height: number;
  readonly width: number;
  readonly encoding: string;
  readonly is_bigendian: number;
  /** Bytes per row. */
  readonly step: number;
  readonly data: Uint8Array;
}
export const ImageMessage = createMessageType<ImageMessage>('sensor_msgs/msg/Image');

export interface CompressedImage {
  readonly header: Header;
  readonly format: string;
  readonly data: Uint8Array;
}
export const CompressedImage = createMessageType<CompressedImage>('sensor_msgs/msg/CompressedImage');

export interface CameraInfo {
  readonly header: Header;
  readonly height: number;
  readonly width: number;
  readonly distortion_model: string;
  readonly d: Float64Array;
  readonly k: Float64Array;
  readonly r: Float64Array;
  readonly p: Float64Array;
  readonly binning_x: number;
  readonly binning_y: number;
  readonly roi: {
    readonly x_offset: number;
    readonly y_offset: number;
    readonly height: number;
    readonly width: number;
    readonly do_rectify: boolean;
  };
}
export const CameraInfo = createMessageType<CameraInfo>('sensor_msgs/msg/CameraInfo');

export interface PointField {
  readonly name: string;
  readonly offset: number;
  readonly datatype: number;
  readonly count: number;
}

export interface PointCloud2 {
  readonly header: Header;
  readonly height: number;
  readonly width: number;
  readonly fields: readonly PointField[];
  readonly is_bigendian: boolean;
  readonly point_step: number;
  readonly row_step: number;
  readonly data: Uint8Array;
  readonly is_dense: boolean;
}
export const PointCloud2 = createMessageType<PointCloud2>('sensor_msgs/msg/PointCloud2');

/** Only the fields that semfuse sets. The codec writes the others as zero or empty. */
export interface Marker {
  readonly header: Header;
  readonly ns: string;
  readonly type: number;
  readonly pose: PoseMessage;
  readonly scale: Vector3;
  readonly color: { readonly r: number; readonly g: number; readonly b: number; readonly a: number };
  readonly points: readonly Vector3[];
}
export const Marker = createMessageType<Marker>('visualization_msgs/msg/Marker');

export interface StringMessage {
  readonly data: string;
}
export const StringMessage = createMessageType<StringMessage>('std_msgs/msg/String');

export const BoolMessage = createMessageType<{ readonly data: boolean }>('std_msgs/msg/Bool');
export const FloatMessage = createMessageType<{ readonly data: number }>('std_msgs/msg/Float32');
export const ClockMessage = createMessageType<{ readonly clock: Time }>('rosgraph_msgs/msg/Clock');

export interface DiagnosticStatus {
  /** 0 is OK, 1 a warning and 2 an error. */
  readonly level: number;
  readonly name: string;
  readonly message: string;
  readonly hardware_id: string;
  readonly values: readonly { readonly key: string; readonly value: string }[];
}

export interface DiagnosticArray {
  readonly header: Header;
  readonly status: readonly DiagnosticStatus[];
}
export const DiagnosticArray = createMessageType<DiagnosticArray>('diagnostic_msgs/msg/DiagnosticArray');
