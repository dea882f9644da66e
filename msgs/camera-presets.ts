// The camera drivers that `camera:=NAME` accepts. They are identified by topic suffixes, so they match in any
// namespace.

export interface CameraPreset {
  /** Matches `COLOR_TOPIC,DEPTH_TOPIC`. */
  readonly topicPattern: RegExp;
  /** The command that starts the driver. */
  readonly launchCommand: string;
}

export const CAMERA_PRESETS: Readonly<Record<string, CameraPreset>> = {
  realsense: {
    topicPattern: /,.*\/(aligned_depth_to_color\/image_raw|depth\/image_rect_raw)/,
    launchCommand: 'ros2 launch realsense2_camera rs_launch.py align_depth.enable:=true enable_sync:=true',
  },
  orbbec: {
    topicPattern: /\/color\/image_raw.*,.*\/depth\/image_raw/,
    launchCommand: 'ros2 launch orbbec_camera MODEL.launch.py depth_registration:=true',
  },
  zed: {
    topicPattern: /,.*\/depth\/depth_registered/,
    launchCommand: 'ros2 launch zed_wrapper zed_camera.launch.py camera_model:=MODEL',
  },
  oak: {
    topicPattern: /,.*\/stereo\/image_raw/,
    launchCommand: 'ros2 launch depthai_ros_driver driver.launch.py (camera.launch.py before Kilted)',
  },
  kinect: {
    topicPattern: /\/rgb\/image_raw.*,.*\/depth(_to_rgb)?\/image_raw/,
    launchCommand: 'ros2 launch azure_kinect_ros_driver driver.launch.py',
  },
  gazebo: {
    topicPattern: /,.*\/depth_image/,
    launchCommand: "ros2 run ros_gz_bridge parameter_bridge, with the rgbd_camera's image, depth_image and camera_info",
  },
};
