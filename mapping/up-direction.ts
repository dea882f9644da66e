// Estimates the direction of gravity from surface normals and camera orientations.
import { vec3 } from 'gl-matrix';
import type { Frame } from '../core/geometry/frame.js';
import { rotateVector, type Pose, type Vec3 } from '../core/geometry/pose.js';

export interface PosedFrame {
  readonly frame: Frame;
  readonly worldFromCamera: Pose;
}

/** All directions are in the world frame. */
interface SurfaceSamples {
  /** Unit normals that face their camera. */
  readonly normals: Vec3[];
  /** For each normal, the distance from the camera to the tangent plane. */
  readonly planeDistancesM: number[];
  readonly cameraAxes: { right: Vec3; down: Vec3; forward: Vec3 }[];
}

/** Normals are sampled on a grid of this many cells a side, from the points at the cell's borders. */
const NORMAL_GRID_SIZE = 24;
/** A larger relative depth change across a grid cell is a depth discontinuity. */
const MAX_RELATIVE_DEPTH_CHANGE = 0.2;
/** Standard deviation of measured normals around their plane's normal. */
const NORMAL_SIGMA = 0.12;
/** A normal within 15 degrees of the vertical belongs to a horizontal surface. */
const MIN_HORIZONTAL_COSINE = 0.966;
/** A surface that is farther below the camera is more likely a wall than a floor. */
const MAX_CAMERA_HEIGHT_M = 2;
/** The score of a kind of horizontal surface saturates at this fraction of the normals. */
const SATURATING_FRACTION = 0.4;
/** Bounds the cost of one view's pitch, so that the world axes can decide for a camera that points straight down. */
const MAX_PITCH_DOWN_COST = 0.6;
/** Score weights, relative to a Manhattan support of 1. `pitchUp` and `roll` are per rad², `pitchDown` per rad⁴. */
const WEIGHTS = {
  floor: 0.45,
  distantFloor: -0.15,
  ceiling: -0.1,
  pitchDown: 0.2,
  pitchUp: 0.8,
  roll: 1,
  /** For a camera in portrait orientation or upside down, which is considered only if up is +z. */
  rotatedMount: 0.2,
  /** For a direction that coincides with the world's +z axis, or with its y axis. */
  worldZ: 0.25,
  worldY: 0.15,
};
const WORLD_Z: Vec3 = [0, 0, 1];
/** An estimate within 15 degrees of +z is replaced by +z, if that has this fraction of its Manhattan support. */
const MIN_WORLD_Z_SUPPORT_RATIO = 0.8;
/** About 6 degrees apart, which is under `NORMAL_SIGMA`. */
const SEARCH_DIRECTION_COUNT = 1200;
const REFINEMENT_DIRECTION_COUNT = 24;
const HYPOTHESIS_COUNT = 4;
/**
 * The score difference under which two hypotheses tie. An upright camera near a wall in a y-up world has the images of
 * a portrait or top-down camera above a floor in a z-up world, so that pair needs more than a floor's score.
 */
const MIN_SCORE_MARGIN = { default: 0.03, unusualMountOverWorldY: 0.45 };
/** A higher orientation cost for an upright mount indicates a portrait, upside-down or top-down camera. */
const MAX_USUAL_MOUNT_COST = 0.5;
/** Distinct hypotheses are at least 45 degrees apart. */
const MAX_HYPOTHESIS_COSINE = Math.SQRT1_2;

const isNearWorldZ = (up: Vec3): boolean => up[2] > MIN_HORIZONTAL_COSINE;

export function sampleSurfaces(views: readonly PosedFrame[]): SurfaceSamples {
  const samples: SurfaceSamples = { normals: [], planeDistancesM: [], cameraAxes: [] };
  for (const { frame, worldFromCamera } of views) {
    const { camera, depth } = frame;
    const rotate = (vector: vec3) => rotateVector(worldFromCamera, vector as Vec3);
    samples.cameraAxes.push({ right: rotate([1, 0, 0]), down: rotate([0, 1, 0]), forward: rotate([0, 0, 1]) });
    const stepPx = Math.ceil(Math.max(depth.width, depth.height) / NORMAL_GRID_SIZE / 2);
    const unproject = (x: number, y: number): Vec3 => {
      const depthM = depth.data[y * depth.width + x];
      return [(depthM * (x - camera.cx)) / camera.fx, (depthM * (y - camera.cy)) / camera.fy, depthM];
    };
    for (let y = stepPx; y + stepPx < depth.height; y += 2 * stepPx) {
      for (let x = stepPx; x + stepPx < depth.width; x += 2 * stepPx) {
        const [left, right] = [unproject(x - stepPx, y), unproject(x + stepPx, y)];
        const [top, bottom] = [unproject(x, y - stepPx), unproject(x, y + stepPx)];
        const depthsM = [left[2], right[2], top[2], bottom[2]];
        if (!(Math.max(...depthsM) < (1 + MAX_RELATIVE_DEPTH_CHANGE) * Math.min(...depthsM))) continue;
        const normal = vec3.cross([0, 0, 0], vec3.sub([0, 0, 0], right, left), vec3.sub([0, 0, 0], bottom, top));
        vec3.normalize(normal, normal);
        const offsetM = vec3.dot(normal, left);
        samples.normals.push(rotate(offsetM > 0 ? vec3.negate(normal, normal) : normal));
        samples.planeDistancesM.push(Math.abs(offsetM));
      }
    }
  }
  return samples;
}

/** Returns the fraction of `normals` that are parallel or perpendicular to `up`, with a Gaussian kernel. */
export function computeManhattanSupport(normals: readonly Vec3[], up: Vec3): number {
  let support = 0;
  for (const normal of normals) {
    const cosine = Math.abs(vec3.dot(normal, up));
    support += Math.exp(-Math.min(cosine ** 2, 1 - cosine ** 2) / (2 * NORMAL_SIGMA ** 2));
  }
  return support / Math.max(normals.length, 1);
}

/** Rewards up-facing surfaces at a plausible height, and penalizes down-facing ones, which cameras seldom see. */
function scoreHorizontalSurfaces({ normals, planeDistancesM }: SurfaceSamples, up: Vec3): number {
  const counts = { floor: 0, distantFloor: 0, ceiling: 0 };
  for (const [index, normal] of normals.entries()) {
    const cosine = vec3.dot(normal, up);
    if (Math.abs(cosine) < MIN_HORIZONTAL_COSINE) continue;
    counts[cosine < 0 ? 'ceiling' : planeDistancesM[index] > MAX_CAMERA_HEIGHT_M ? 'distantFloor' : 'floor']++;
  }
  const scoreKind = (kind: keyof typeof counts) =>
    WEIGHTS[kind] * Math.min(Math.sqrt(counts[kind] / Math.max(SATURATING_FRACTION * normals.length, 1)), 1);
  return scoreKind('floor') + scoreKind('distantFloor') + scoreKind('ceiling');
}

/** Returns the cameras' mean pitch and roll cost for each possible mount rotation, starting with the upright one. */
function computeMountCosts({ cameraAxes }: SurfaceSamples, up: Vec3): number[] {
  return (isNearWorldZ(up) ? [0, 1, 2, 3] : [0]).map((quarterTurnCount) => {
    let cost = 0;
    for (const { right, down, forward } of cameraAxes) {
      const [x, y] = [vec3.dot(right, up), -vec3.dot(down, up)];
      const pitchDownRad = Math.atan2(-vec3.dot(forward, up), Math.hypot(x, y));
      const rollRad = Math.acos(Math.cos(Math.atan2(x, y) - (quarterTurnCount * Math.PI) / 2));
      cost +=
        pitchDownRad > 0
          ? Math.min(WEIGHTS.pitchDown * pitchDownRad ** 4, MAX_PITCH_DOWN_COST)
          : WEIGHTS.pitchUp * pitchDownRad ** 2;
      // Roll is undefined for a vertical optical axis, and is capped so that a few rolled views do not dominate.
      cost += WEIGHTS.roll * Math.min(rollRad * Math.cos(pitchDownRad), 1) ** 2;
    }
    return cost / cameraAxes.length + (quarterTurnCount > 0 ? WEIGHTS.rotatedMount : 0);
  });
}

const computeOrientationCost = (samples: SurfaceSamples, up: Vec3): number =>
  Math.min(...computeMountCosts(samples, up));

/** Scores `up` as the direction opposite to gravity. Unlike Manhattan support, it distinguishes floors from walls. */
export const scoreUpHypothesis = (samples: SurfaceSamples, up: Vec3): number =>
  computeManhattanSupport(samples.normals, up) +
  scoreHorizontalSurfaces(samples, up) -
  computeOrientationCost(samples, up);

/** Maximizes Manhattan support near `initialUp`. The orientation cost decides where the normals do not constrain it. */
function refineUpDirection(samples: SurfaceSamples, initialUp: Vec3): Vec3 {
  const scoreDirection = (up: Vec3) =>
    computeManhattanSupport(samples.normals, up) - 0.1 * computeOrientationCost(samples, up);
  let best = { up: initialUp, score: scoreDirection(initialUp) };
  for (let stepRad = 0.06; stepRad > 0.001; stepRad *= 0.8) {
    const center = best.up;
    for (let index = 0; index < REFINEMENT_DIRECTION_COUNT; index++) {
      const offset = getLatticeDirection(index, REFINEMENT_DIRECTION_COUNT);
      const up = vec3.normalize([0, 0, 0], vec3.scaleAndAdd([0, 0, 0], center, offset, stepRad)) as Vec3;
      const score = scoreDirection(up);
      if (score > best.score) best = { up, score };
    }
  }
  const [support, worldZSupport] = [best.up, WORLD_Z].map((up) => computeManhattanSupport(samples.normals, up));
  return isNearWorldZ(best.up) && worldZSupport >= MIN_WORLD_Z_SUPPORT_RATIO * support ? WORLD_Z : best.up;
}

/** Returns point `index` of a Fibonacci lattice on the unit sphere. */
function getLatticeDirection(index: number, count: number): Vec3 {
  const z = 1 - (2 * index + 1) / count;
  const [radius, azimuthRad] = [Math.sqrt(1 - z ** 2), index * Math.PI * (3 - Math.sqrt(5))];
  return [radius * Math.cos(azimuthRad), radius * Math.sin(azimuthRad), z];
}

function scoreWorldAxis([, y, z]: Vec3): number {
  const scoreCosine = (cosine: number) => Math.exp((cosine - 1) / NORMAL_SIGMA ** 2);
  return WEIGHTS.worldZ * scoreCosine(z) + WEIGHTS.worldY * scoreCosine(Math.abs(y));
}

/**
 * Estimates the direction opposite to gravity, as a unit vector in the views' world frame. `alternativeUp` is set if a
 * distinct direction is about as plausible.
 */
export function estimateWorldUp(views: readonly PosedFrame[]): { up: Vec3; alternativeUp?: Vec3 } {
  const samples = sampleSurfaces(views);
  const rankDirections = (directions: readonly Vec3[]) => {
    const ranked = directions
      .map((up) => ({ up, score: scoreUpHypothesis(samples, up) + scoreWorldAxis(up) }))
      .sort((a, b) => b.score - a.score);
    const distinct: typeof ranked = [];
    for (const hypothesis of ranked)
      if (distinct.every(({ up }) => vec3.dot(up, hypothesis.up) < MAX_HYPOTHESIS_COSINE)) distinct.push(hypothesis);
    return distinct.slice(0, HYPOTHESIS_COUNT);
  };
  const directions = Array.from({ length: SEARCH_DIRECTION_COUNT }, (_, index) =>
    getLatticeDirection(index, SEARCH_DIRECTION_COUNT),
  );
  const [best, ...others] = rankDirections(rankDirections(directions).map(({ up }) => refineUpDirection(samples, up)));
  const isUnusualMount = computeMountCosts(samples, best.up)[0] > MAX_USUAL_MOUNT_COST;
  const alternative = others.find(({ up, score }) => {
    const isWorldY = scoreWorldAxis(up) > WEIGHTS.worldY / 2;
    return best.score - score < MIN_SCORE_MARGIN[isUnusualMount && isWorldY ? 'unusualMountOverWorldY' : 'default'];
  });
  return { up: best.up, alternativeUp: alternative?.up };
}
