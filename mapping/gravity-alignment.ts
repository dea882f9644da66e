// The orientation of a tracked map's first frame.
import { vec3 } from 'gl-matrix';
import type { Frame } from '../core/geometry/frame.js';
import { IDENTITY, invertPose, createPoseFromAxes, type Pose, type Vec3 } from '../core/geometry/pose.js';
import { computeManhattanSupport, sampleSurfaces, scoreUpHypothesis } from './up-direction.js';

/** Search range for the up direction relative to the image's up. Cameras pitch freely but seldom roll. */
const MAX_PITCH_DOWN_RAD = 1.4;
const MAX_PITCH_UP_RAD = 0.7;
const MAX_ROLL_RAD = 0.6;
const MAX_NORMAL_COUNT = 600;
/** Half the width of the pitch range that is searched around the alternative hypothesis. */
const ALTERNATIVE_RADIUS_RAD = 0.1;

function computeUpVector(pitchDownRad: number, rollRad: number): Vec3 {
  return [
    Math.sin(rollRad) * Math.cos(pitchDownRad),
    -Math.cos(rollRad) * Math.cos(pitchDownRad),
    -Math.sin(pitchDownRad),
  ];
}

/** Returns the pitch and roll with the highest Manhattan support. A penalty on tilt breaks ties. */
function searchUpDirection(normals: readonly Vec3[], minPitchRad: number, maxPitchRad: number) {
  let best = { pitch: 0, roll: 0, score: -Infinity };
  const searchGrid = (pitches: [number, number], rolls: [number, number], step: number): void => {
    for (let pitch = pitches[0]; pitch <= pitches[1]; pitch += step) {
      for (let roll = rolls[0]; roll <= rolls[1]; roll += step) {
        const support = computeManhattanSupport(normals, computeUpVector(pitch, roll));
        const score = support - 0.05 * pitch ** 2 - 0.1 * roll ** 2;
        if (score > best.score) best = { pitch, roll, score };
      }
    }
  };
  searchGrid([minPitchRad, maxPitchRad], [-MAX_ROLL_RAD, MAX_ROLL_RAD], 0.1);
  for (const radiusRad of [0.1, 0.02]) {
    searchGrid(
      [best.pitch - radiusRad, best.pitch + radiusRad],
      [best.roll - radiusRad, best.roll + radiusRad],
      radiusRad / 5,
    );
  }
  return { pitchDownRad: best.pitch, up: computeUpVector(best.pitch, best.roll) };
}

/**
 * Estimates the camera's orientation in a z-up frame from `frame` and its camera-frame normals. The frame's origin is the
 * camera, and x is the horizontal projection of the optical axis.
 */
export function estimateGravityAlignedPose(frame: Frame, allNormals: readonly Vec3[]): Pose {
  const stride = Math.ceil(allNormals.length / MAX_NORMAL_COUNT);
  const normals = allNormals.filter((_, index) => index % stride === 0);
  const estimate = searchUpDirection(normals, -MAX_PITCH_UP_RAD, MAX_PITCH_DOWN_RAD);
  let { up } = estimate;
  // Manhattan support is equal for pitches that differ by 90 degrees, which exchange the floor and a wall.
  const alternativeRad = estimate.pitchDownRad + Math.PI / 2;
  if (alternativeRad < MAX_PITCH_DOWN_RAD) {
    const alternative = searchUpDirection(
      normals,
      alternativeRad - ALTERNATIVE_RADIUS_RAD,
      alternativeRad + ALTERNATIVE_RADIUS_RAD,
    );
    const surfaces = sampleSurfaces([{ frame, worldFromCamera: IDENTITY }]);
    if (scoreUpHypothesis(surfaces, alternative.up) > scoreUpHypothesis(surfaces, up)) up = alternative.up;
  }

  const left = vec3.normalize([0, 0, 0], vec3.cross([0, 0, 0], up, [0, 0, 1])) as Vec3;
  const forward = vec3.cross([0, 0, 0], left, up) as Vec3;
  return invertPose(createPoseFromAxes(forward, left, up, [0, 0, 0]));
}
