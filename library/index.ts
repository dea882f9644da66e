// The public API of the `semfuse` package, documented in docs/library.md.
export { DeviceError, UserError } from '../core/runtime/errors.js';
export { openMapper } from './mapper.js';
export { openGeneratedRoom, openSource, readPly, readTrajectory } from './readers.js';
export {
  scoreFilesByKind as score,
  scoreTrajectory,
  type ScoreKind,
  type ScoreOptions,
  type Scores,
} from './scoring.js';
export type {
  Camera,
  CameraPose,
  ColorImage,
  DepthImage,
  Frame,
  LabelClass,
  LabelImage,
  LabeledCloud as LabelledCloud,
  LabelSet,
  LabelSetName,
  MapCloud,
  Mapper,
  MapperOptions,
  Ply,
  Pose,
  Reporter,
  Source,
  SourceOptions,
  StampedPose,
} from './types.js';
export {
  composePoses as compose,
  convertDepthToMeters as depthFromUnits,
  invertPose as invert,
  LABEL_SETS,
} from './utilities.js';
