/** Topic names in the bags that semfuse writes. */
export const BAG_TOPICS = {
  color: '/camera/color/image_raw',
  compressedColor: '/camera/color/image_raw/compressed',
  colorInfo: '/camera/color/camera_info',
  depth: '/camera/depth/image_raw',
  depthInfo: '/camera/depth/camera_info',
  tf: '/tf',
  tfStatic: '/tf_static',
  odometry: '/odom',
  imu: '/imu/data',
  /** The mapper's trajectory, in a bag that `run --record` wrote. */
  estimatedPath: '/semfuse/path',
  truthPath: '/semfuse/truth/path',
  /** Present if the ground truth was rotated to make z up: the pose of its original world frame. */
  truthOriginalFrame: '/semfuse/truth/original_frame',
  truthSurface: '/semfuse/truth/surface',
  truthLabels: '/semfuse/truth/labels',
  /** Present if each frame is an independent scene. */
  stills: '/semfuse/stills',
} as const;

export const BAG_FRAMES = {
  truth: 'truth',
  body: 'camera_link',
  camera: 'camera_optical_frame',
  odom: 'odom',
  base: 'base_link',
  imu: 'imu_link',
} as const;
