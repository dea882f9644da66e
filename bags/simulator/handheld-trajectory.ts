import { quat } from 'gl-matrix';
import {
  composePoses,
  createPose,
  createPoseFromAxes,
  type Pose,
  type Quat,
  type StampedPose,
} from '../../core/geometry/pose.js';

export const SIMULATED_FRAMES_PER_S = 30;
const DURATION_S = 20;
const FULL_TURN_RAD = 2 * Math.PI;
/** The body frame has x forward and z up. */
const BODY_FROM_CAMERA = createPoseFromAxes([0, -1, 0], [0, 0, -1], [1, 0, 0], [0, 0, 0]);

/**
 * Returns smooth noise within about ±1: a sum of sinusoids whose amplitudes are inversely proportional to frequency.
 */
export function createSmoothNoise(random: () => number): (timeS: number) => number {
  const waves = [0.3, 0.7, 1.6].map((hz) => ({
    hz: hz * (0.85 + 0.3 * random()),
    amplitude: 0.2 / hz,
    phase: FULL_TURN_RAD * random(),
  }));
  return (timeS) =>
    waves.reduce((sum, { hz, amplitude, phase }) => sum + amplitude * Math.sin(FULL_TURN_RAD * hz * timeS + phase), 0);
}

/**
 * Camera position and view direction in a z-up world. Heading is measured from x toward y; positive pitch looks down.
 */
export type Waypoint = readonly [xM: number, yM: number, zM: number, headingRad: number, downRad: number];

/** Returns a function that converts a waypoint to a `worldFromCamera` pose with handheld jitter. */
export function createHandheldNoise(random: () => number): (waypoint: Waypoint, timeS: number) => Pose {
  const noiseSources = Array.from({ length: 6 }, () => createSmoothNoise(random));
  return ([xM, yM, zM, headingRad, pitchRad], timeS) => {
    const [x, y, z, roll, pitch, yaw] = noiseSources.map((sampleNoise) => sampleNoise(timeS));
    const rotation: Quat = [0, 0, 0, 1];
    quat.fromEuler(
      rotation,
      1.2 * roll,
      (pitchRad * 360) / FULL_TURN_RAD + 0.8 * pitch,
      (headingRad * 360) / FULL_TURN_RAD + 0.8 * yaw,
    );
    return composePoses(createPose([xM + 0.015 * x, yM + 0.015 * y, zM + 0.012 * z], rotation), BODY_FROM_CAMERA);
  };
}

/** Generates one closed orbit around the room center, with the camera facing inward and oscillating in pitch. */
export function generateHandheldTrajectory(random: () => number): StampedPose[] {
  const perturbWaypoint = createHandheldNoise(random);
  return Array.from({ length: DURATION_S * SIMULATED_FRAMES_PER_S }, (_, index) => {
    const stampS = index / SIMULATED_FRAMES_PER_S;
    const orbitRad = (FULL_TURN_RAD * stampS) / DURATION_S;
    // Ease the angular velocity in and out.
    const heading = 0.55 + orbitRad - 0.35 * Math.sin(orbitRad) - 0.12 * Math.sin(2 * orbitRad);
    const pitchPhase = Math.sin(5 * orbitRad);
    const [xM, yM] = [-0.92 * Math.cos(heading), -0.25 - 0.88 * Math.sin(heading)];
    return {
      stampS,
      pose: perturbWaypoint(
        [xM, yM, 1.42 - 0.08 * pitchPhase, heading, ((19 + 13 * pitchPhase) * FULL_TURN_RAD) / 360],
        stampS,
      ),
    };
  });
}
