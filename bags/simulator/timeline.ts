// Converts a tour to one pose per frame, including cover (occluded lens) and jump (kidnapped camera) events.
import { UserError } from '../../core/runtime/errors.js';
import type { Pose, StampedPose } from '../../core/geometry/pose.js';
import type { RobotSensors } from '../../core/geometry/robot-sensors.js';
import { lerp } from './room/noise.js';
import {
  SIMULATED_FRAMES_PER_S,
  createSmoothNoise,
  createHandheldNoise,
  type Waypoint,
} from './handheld-trajectory.js';

export interface SimulatedEvent {
  readonly kind: 'cover' | 'jump';
  /** Index of the first frame after the event. */
  readonly endIndex: number;
}

export interface SimulationTimeline {
  readonly poses: StampedPose[];
  readonly events: SimulatedEvent[];
  /** Number of tours before the first event: an integer, or a fraction below 1. */
  readonly tours: number;
  /** Number of frames before the camera first repeats its path. */
  readonly firstPassFrames: number;
  /**
   * Returns the pose `offsetFrames` (a fraction of a frame interval) from frame `index`. Never interpolates across a
   * jump.
   */
  readonly getPoseAtOffset: (index: number, offsetFrames: number) => Pose;
  /** Set for a wheeled platform. */
  readonly robot?: RobotSensors;
}

export const COVER_FRAMES = 30;
/** Number of frames reserved for each cover or jump. */
export const EVENT_FRAMES = 120;
const WALK_M_PER_S = 0.55;
const TURN_RAD_PER_S = 0.7;
const SMOOTHING_FRAMES = 12;
/** Maximum factor by which the speed is increased to complete a tour in the requested frame count. */
const MAX_SPEEDUP = 1.5;

const interpolateWaypoints = (from: Waypoint, to: Waypoint, fraction: number) =>
  from.map((value, i) => lerp(value, to[i], fraction)) as unknown as Waypoint;

/** Resamples and smooths a tour to one waypoint per frame at nominal speed, plus the closing waypoint. */
function resampleTour(tour: readonly Waypoint[]): Waypoint[] {
  let waypoints: Waypoint[] = [];
  let frame = 0;
  for (let key = 1; key < tour.length; key++) {
    const [x, y, z, heading, pitch] = tour[key].map((value, i) => value - tour[key - 1][i]);
    const frames =
      SIMULATED_FRAMES_PER_S *
      Math.hypot(Math.hypot(x, y, z) / WALK_M_PER_S, Math.hypot(heading, pitch) / TURN_RAD_PER_S);
    while (waypoints.length < frame + frames)
      waypoints.push(interpolateWaypoints(tour[key - 1], tour[key], (waypoints.length - frame) / frames));
    frame += frames;
  }
  waypoints.push(tour[tour.length - 1]);
  for (let pass = 0; pass < 2; pass++) {
    const unsmoothed = waypoints;
    waypoints = unsmoothed.map((_, index) => {
      let mean = sampleLap(unsmoothed, index - SMOOTHING_FRAMES);
      for (let i = 1; i <= 2 * SMOOTHING_FRAMES; i++)
        mean = interpolateWaypoints(mean, sampleLap(unsmoothed, index - SMOOTHING_FRAMES + i), 1 / (i + 1));
      return mean;
    });
  }
  return waypoints;
}

/** Interpolates the periodically extended lap at `position`, in frames. */
function sampleLap(lap: readonly Waypoint[], position: number): Waypoint {
  const length = lap.length - 1;
  const laps = Math.floor(position / length);
  const before = Math.min(length - 1, Math.floor(position - laps * length));
  const [x, y, z, heading, pitch] = interpolateWaypoints(
    lap[before],
    lap[before + 1],
    position - laps * length - before,
  );
  return [x, y, z, heading + laps * (lap[length][3] - lap[0][3]), pitch];
}

/** Returns the number of frames that `eventCount` events take. Throws if too few of `frames` remain for the tour. */
export function countEventFrames(eventCount: number, frames = Infinity): number {
  const eventFrames = EVENT_FRAMES * eventCount;
  if (eventFrames > 0 && frames - eventFrames < EVENT_FRAMES) {
    throw new UserError(
      `covers and jumps take ${EVENT_FRAMES} frames each, so these need ${eventFrames + EVENT_FRAMES} frames or more`,
    );
  }
  return eventFrames;
}

/**
 * Plans the pose of each frame. Covers and jumps occur last, while the camera repeats its path, so that each ends in an
 * already observed area.
 */
export function planSimulationTimeline(
  tour: readonly Waypoint[],
  { frames, covers, jumps }: { frames?: number; covers: number; jumps: number },
  random: () => number,
): SimulationTimeline {
  const lap = resampleTour(tour);
  const lapFrames = lap.length - 1;
  const eventFrames = countEventFrames(covers + jumps, frames);
  const tourFrames = frames === undefined ? lapFrames : frames - eventFrames;
  const laps = tourFrames * MAX_SPEEDUP < lapFrames ? 0 : Math.round(tourFrames / lapFrames);
  const speed = laps > 0 ? (laps * lapFrames) / tourFrames : 1;
  // With less than one complete lap, the camera moves back and forth over the visited segment.
  const sampleTrajectory = (progress: number) =>
    sampleLap(
      lap,
      laps > 0 || eventFrames === 0
        ? speed * progress
        : tourFrames - Math.abs((Math.abs(progress) % (2 * tourFrames)) - tourFrames),
    );

  const progressByFrame = Array.from({ length: tourFrames }, (_, index) => index);
  const events: SimulatedEvent[] = [];
  for (let remainingCovers = covers, remainingEvents = covers + jumps; remainingEvents > 0; remainingEvents--) {
    const kind = random() * remainingEvents < remainingCovers ? 'cover' : 'jump';
    if (kind === 'cover') remainingCovers--;
    const endIndex = progressByFrame.length + (kind === 'cover' ? COVER_FRAMES : 0);
    let progress = progressByFrame[progressByFrame.length - 1];
    if (kind === 'jump') {
      // Jump to the farthest of four random positions, weighting one radian as about one meter.
      const from = sampleTrajectory(progress);
      const getDistance = ([x, y, , heading]: Waypoint) =>
        Math.hypot(x - from[0], y - from[1], 2 * Math.sin((heading - from[3]) / 2));
      const candidates = Array.from({ length: 4 }, () => random() * (tourFrames - 1));
      progress = candidates.reduce((a, b) =>
        getDistance(sampleTrajectory(a)) > getDistance(sampleTrajectory(b)) ? a : b,
      );
    }
    for (let step = 1; step <= EVENT_FRAMES; step++) progressByFrame.push(progress + step);
    events.push({ kind, endIndex });
  }

  const perturbWaypoint = createHandheldNoise(random);
  // Low-frequency offsets make each lap differ from the previous one.
  const offsetNoise = [0.06, 0.06, 0.08, 0.07, 0.05].map((amplitude) => ({
    amplitude,
    sampleNoise: createSmoothNoise(random),
  }));
  const getPoseAtOffset = (index: number, offsetFrames: number) => {
    const timeS = (index + offsetFrames) / SIMULATED_FRAMES_PER_S;
    const waypoint = sampleTrajectory(progressByFrame[index] + offsetFrames);
    return perturbWaypoint(
      offsetNoise.map(
        ({ amplitude, sampleNoise }, i) => waypoint[i] + amplitude * sampleNoise(timeS / 8),
      ) as unknown as Waypoint,
      timeS,
    );
  };
  const poses = progressByFrame.map((_, index) => ({
    stampS: index / SIMULATED_FRAMES_PER_S,
    pose: getPoseAtOffset(index, 0),
  }));
  return {
    poses,
    events,
    tours: laps || tourFrames / lapFrames,
    firstPassFrames: Math.ceil(tourFrames / Math.max(1, laps)),
    getPoseAtOffset,
  };
}
