// A wheeled robot: the true camera poses, and what its odometry and IMU measure.
import { BODY_FROM_OPTICAL, composePoses, createPose, type Pose } from '../../core/geometry/pose.js';
import type { RobotSensors } from '../../core/geometry/robot-sensors.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { SIMULATED_FRAMES_PER_S } from './handheld-trajectory.js';
import { BASE_FROM_IMU, simulateImu } from './imu.js';
import { countEventFrames, COVER_FRAMES, EVENT_FRAMES, type SimulationTimeline } from './timeline.js';
import { simulateWheelOdometry } from './wheel-odometry.js';
import { BASE_STEPS_PER_S, followRoute, interpolateBasePose, type BaseState } from './wheeled-trajectory.js';
import type { RoutePoint } from './world.js';

const CAMERA_PITCH_DEG = 8;
const STEPS_PER_FRAME = BASE_STEPS_PER_S / SIMULATED_FRAMES_PER_S;
/** By default the robot continues past its start for this many frames, so that the end overlaps the beginning. */
const OVERLAP_FRAMES = 150;

/** Returns `baseFromCamera`, in optical axes, for a camera that is pitched down by `pitchDeg`. */
function createCameraMount(pitchDeg: number): Pose {
  const halfAngleRad = (pitchDeg * Math.PI) / 360;
  const baseFromBody = createPose([0.15, 0, 0.6], [0, Math.sin(halfAngleRad), 0, Math.cos(halfAngleRad)]);
  return composePoses(baseFromBody, BODY_FROM_OPTICAL);
}

/** Drives laps of `route`. The true camera is pitched down by `mountErrorDeg` more than the published mount. */
export function planWheeledTimeline(
  route: readonly RoutePoint[],
  { frames, covers, mountErrorDeg }: { frames?: number; covers: number; mountErrorDeg: number },
  random: () => number,
): SimulationTimeline {
  const [odometrySeed, imuSeed] = [random() * 2 ** 32, random() * 2 ** 32];
  const motion = followRoute(route, random);
  const states: BaseState[] = [];
  do states.push(motion.next().value);
  while (states[states.length - 1].routeProgress < route.length);
  const lapFrames = Math.ceil(states.length / STEPS_PER_FRAME);
  const eventFrames = countEventFrames(covers, frames);
  const tourFrames = frames === undefined ? lapFrames + OVERLAP_FRAMES : frames - eventFrames;
  const frameCount = tourFrames + eventFrames;
  // The motion extends one frame period past the last frame, so that odometry and IMU samples bracket every frame.
  const stepCount = frameCount * STEPS_PER_FRAME + 1;
  while (states.length < stepCount) states.push(motion.next().value);
  states.length = stepCount;

  const baseFromTrueCamera = createCameraMount(CAMERA_PITCH_DEG + mountErrorDeg);
  const getPoseAtOffset = (index: number, offsetFrames: number) =>
    composePoses(interpolateBasePose(states, (index + offsetFrames) / SIMULATED_FRAMES_PER_S), baseFromTrueCamera);
  const robot: RobotSensors = {
    baseFromCamera: createCameraMount(CAMERA_PITCH_DEG),
    baseFromImu: BASE_FROM_IMU,
    readOdometry: () => simulateWheelOdometry(states, createSeededRandom(odometrySeed)),
    readImu: () => simulateImu(states, createSeededRandom(imuSeed)),
  };
  return {
    poses: Array.from({ length: frameCount }, (_, index) => ({
      stampS: index / SIMULATED_FRAMES_PER_S,
      pose: getPoseAtOffset(index, 0),
    })),
    events: Array.from({ length: covers }, (_, index) => ({
      kind: 'cover',
      endIndex: tourFrames + index * EVENT_FRAMES + COVER_FRAMES,
    })),
    tours: Math.floor(tourFrames / lapFrames) || tourFrames / lapFrames,
    firstPassFrames: Math.min(frameCount, lapFrames + OVERLAP_FRAMES),
    getPoseAtOffset,
    robot,
  };
}
