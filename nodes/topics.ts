import { BAG_FRAMES, BAG_TOPICS } from '../bags/rosbag/names.js';
import type { MessageType } from '../msgs/codec.js';
import { Detection3DArray, MarkerArray, OccupancyGrid } from '../msgs/navigation.js';
import { MapFile, Score, Trigger } from '../msgs/services.js';
import { LabelerStatus, LabelSetMessage, MapperStatus, Metrics, PlayerStatus } from '../msgs/semfuse.js';
import {
  CameraInfo,
  ClockMessage,
  CompressedImage,
  DiagnosticArray,
  ImageMessage,
  Marker,
  Odometry,
  Path,
  PoseStamped,
  PointCloud2,
  TFMessage,
} from '../msgs/standard.js';
import type { Qos } from './bus/bus.js';

/**
 * `map` -> `odom` -> the camera's optical frame. The map is z-up. With own odometry its origin is the first camera
 * position, and x points along that camera's horizontal view direction.
 */
export const FRAME_IDS = {
  map: 'map',
  odom: 'odom',
  /** The player's camera frame. A live camera specifies its frame in each image header. */
  camera: BAG_FRAMES.camera,
  /** The world frame of a source's ground truth. No transform connects it to the map frame. */
  truth: BAG_FRAMES.truth,
} as const;

/** A cloud replaces the previous one on its topic, so incremental map updates use a fixed pool of tile topics. */
const TILE_COUNT = 64;

const SENSOR_QOS: Qos = { reliable: true, latched: false, depth: 5 };
const QUEUED_QOS: Qos = { reliable: true, latched: false, depth: 100 };
const LATEST_ONLY_QOS: Qos = { reliable: true, latched: false, depth: 1 };
const LATCHED_QOS: Qos = { reliable: true, latched: true, depth: 1 };

/** `description` is the text for this topic in docs/reference.md. */
const defineTopic = <Message>(name: string, type: MessageType<Message>, qos: Qos, description: string) => ({
  name,
  type,
  qos,
  description,
});

export const TOPICS = {
  // Inputs, which can be remapped. Subscribe with `{ reliable: false }` to match every driver's QoS.
  rgb: defineTopic('rgb', ImageMessage, SENSOR_QOS, 'Input: the color image'),
  depth: defineTopic('depth', ImageMessage, SENSOR_QOS, 'Input: the depth image'),
  cameraInfo: defineTopic('camera_info', CameraInfo, SENSOR_QOS, "Input: the color camera's calibration"),

  // Published by the mapper.
  odom: defineTopic('/semfuse/odom', Odometry, QUEUED_QOS, 'The continuous odometry pose'),
  tf: defineTopic('/tf', TFMessage, QUEUED_QOS, "The mapper's transforms, and the robot's"),
  path: defineTopic(BAG_TOPICS.estimatedPath, Path, LATCHED_QOS, 'The whole corrected trajectory'),
  map: defineTopic(
    '/semfuse/map',
    PointCloud2,
    LATEST_ONLY_QOS,
    'All surfels, at a low rate and only while subscribed',
  ),
  tiles: Array.from({ length: TILE_COUNT }, (_, index) =>
    defineTopic(
      `/semfuse/map/tile_${String(index).padStart(2, '0')}`,
      PointCloud2,
      LATCHED_QOS,
      'One tile of the downsampled map, for display',
    ),
  ),
  labelImage: defineTopic(
    '/semfuse/label_image',
    ImageMessage,
    LATCHED_QOS,
    'The latest labels overlaid on the color image',
  ),
  labelImageJpeg: defineTopic(
    '/semfuse/label_image/compressed',
    CompressedImage,
    LATCHED_QOS,
    'The label overlay, as JPEG',
  ),
  labelIds: defineTopic('/semfuse/label_ids', ImageMessage, LATEST_ONLY_QOS, "Each pixel's class id"),
  labelConfidence: defineTopic(
    '/semfuse/label_confidence',
    ImageMessage,
    LATEST_ONLY_QOS,
    "The probability of each pixel's class",
  ),
  grid: defineTopic('/semfuse/grid', OccupancyGrid, LATCHED_QOS, 'The occupancy grid for Nav2'),
  objects: defineTopic('/semfuse/objects', MarkerArray, LATCHED_QOS, 'A box and a caption for each object'),
  trail: defineTopic('/semfuse/trail', Marker, LATCHED_QOS, 'The most recent part of the path, subsampled'),
  camera: defineTopic('/semfuse/camera', Marker, LATCHED_QOS, "The camera's frustum"),
  classes: defineTopic(
    '/semfuse/classes',
    LabelSetMessage,
    LATCHED_QOS,
    'The label set: the classes for the IDs in the map and the label images',
  ),
  status: defineTopic('/semfuse/status', MapperStatus, LATCHED_QOS, 'The tracking state and counts'),
  diagnostics: defineTopic('/diagnostics', DiagnosticArray, SENSOR_QOS, 'Rates, latency and input warnings'),

  // Published by the player. The ground truth is in the source's world frame.
  player: defineTopic('/semfuse/player', PlayerStatus, LATCHED_QOS, 'Playback progress'),
  odometryPath: defineTopic(
    '/semfuse/player/odometry',
    Path,
    LATCHED_QOS,
    "The camera's poses from the source's odometry, if it also has ground truth. They are the prior of `--poses prior`",
  ),
  truthPath: defineTopic(
    BAG_TOPICS.truthPath,
    Path,
    LATCHED_QOS,
    "The source's ground-truth poses, in its world frame",
  ),
  truthOriginalFrame: defineTopic(
    BAG_TOPICS.truthOriginalFrame,
    PoseStamped,
    LATCHED_QOS,
    "The pose of the source's original world frame, if its poses were rotated to make z up",
  ),
  truthSurface: defineTopic(
    BAG_TOPICS.truthSurface,
    PointCloud2,
    LATCHED_QOS,
    "The source's labeled ground-truth surface, in its world frame",
  ),

  // Published by the labeler: the complete map with offline labels, and a copy downsampled like the tiles.
  offlineMap: defineTopic('/semfuse/offline/map', PointCloud2, LATCHED_QOS, 'The whole map with offline labels'),
  offlineView: defineTopic(
    '/semfuse/offline/view',
    PointCloud2,
    LATCHED_QOS,
    'The downsampled map with offline labels, for display',
  ),
  offlineClasses: defineTopic(
    '/semfuse/offline/classes',
    LabelSetMessage,
    LATCHED_QOS,
    'The label set of the offline labels',
  ),
  labeler: defineTopic('/semfuse/offline/status', LabelerStatus, LATCHED_QOS, "The labeler's progress or error"),

  // Published by the scorer.
  offlineMetrics: defineTopic('/semfuse/offline/metrics', Metrics, LATCHED_QOS, "The offline labels' scores"),
  metrics: defineTopic('/semfuse/metrics', Metrics, LATCHED_QOS, 'Trajectory error and label scores'),
  alignedTruthPath: defineTopic(
    '/semfuse/truth/aligned_path',
    Path,
    LATCHED_QOS,
    'The ground-truth trajectory, transformed into the map frame',
  ),
} as const;

/** Inputs for cameras with compressed images or with depth that is not registered to color. They can be remapped. */
export const OPTIONAL_INPUT_TOPICS = {
  rgbCompressed: defineTopic('rgb/compressed', CompressedImage, SENSOR_QOS, 'Input: the compressed color image'),
  depthCompressed: defineTopic(
    'depth/compressedDepth',
    CompressedImage,
    SENSOR_QOS,
    'Input: the compressed depth image',
  ),
  depthCameraInfo: defineTopic(
    'depth_camera_info',
    CameraInfo,
    SENSOR_QOS,
    'Input: the calibration of depth that is not registered',
  ),
  tfStatic: defineTopic(
    BAG_TOPICS.tfStatic,
    TFMessage,
    { ...QUEUED_QOS, latched: true },
    'Input: the camera extrinsics',
  ),
} as const;

/** Topics between the mapper and a segmentation network in another process. */
export const REMOTE_LABEL_TOPICS = {
  request: defineTopic(
    '/semfuse/segmenter/image/compressed',
    CompressedImage,
    LATEST_ONLY_QOS,
    'Every Nth tracked color image, as JPEG, for a remote segmenter',
  ),
  requestDepth: defineTopic(
    '/semfuse/segmenter/depth/compressed',
    CompressedImage,
    LATEST_ONLY_QOS,
    "That image's depth, with the same stamp, as a PNG in millimeters",
  ),
  classes: defineTopic('/semfuse/segmenter/classes', LabelSetMessage, LATCHED_QOS, "The segmenter node's classes"),
  response: defineTopic(
    '/semfuse/segmenter/labels',
    ImageMessage,
    SENSOR_QOS,
    "The segmenter node's result, with each pixel's most probable classes",
  ),
  labels: defineTopic(
    'labels',
    ImageMessage,
    SENSOR_QOS,
    "Input: an external network's labels for a recent color image, with the same stamp",
  ),
} as const;

export const DETECTIONS_TOPIC = defineTopic(
  '/semfuse/detections',
  Detection3DArray,
  LATCHED_QOS,
  'The objects, where vision_msgs is installed',
);

export const PLAYBACK = {
  pause: { name: '/semfuse/player/pause', type: Trigger, description: 'Pauses the player' },
  resume: { name: '/semfuse/player/resume', type: Trigger, description: 'Resumes the player' },
  clock: defineTopic('/clock', ClockMessage, LATEST_ONLY_QOS, "The recording's time, with --clock"),
} as const;

/** The services that Foxglove clients may call. `bus.serviceNames()` lists those that currently have a server. */
export const SERVICES = {
  pause: { name: '/semfuse/pause', type: Trigger, description: 'Pauses mapping, skipping frames, and pauses a player' },
  resume: { name: '/semfuse/resume', type: Trigger, description: 'Resumes mapping' },
  reset: { name: '/semfuse/reset', type: Trigger, description: 'Clears the map and the trajectory' },
  save: { name: '/semfuse/save', type: Trigger, description: 'Writes the run directory, and the map named last-saved' },
  load: { name: '/semfuse/load', type: Trigger, description: 'Loads last-saved' },
  label: { name: '/semfuse/label', type: Trigger, description: 'Labels the map offline, and responds on completion' },
  mapFile: {
    name: '/semfuse/map_file',
    type: Trigger,
    description: "Returns the path of the mapper's map file, for the labeler",
  },
  saveMap: { name: '/semfuse/save_map', type: MapFile, description: 'Saves the map under a given name' },
  loadMap: { name: '/semfuse/load_map', type: MapFile, description: 'Loads a map by its name' },
  score: { name: '/semfuse/score', type: Score, description: 'Scores the given files, or the live topics' },
} as const;
