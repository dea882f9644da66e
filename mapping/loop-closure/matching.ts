import { vec3 } from 'gl-matrix';
import {
  composePoses,
  invertPose,
  createPoseFromAxes,
  transformPoint,
  type Pose,
  type Vec3,
} from '../../core/geometry/pose.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { computeHammingDistance, type FrameFeatures } from './features.js';

export const MAX_MATCH_BITS = 64;
const MAX_MATCHES = 150;
const MIN_INLIERS = 8;
const RANSAC_ITERATIONS = 200;
const MIN_TRIANGLE_HEIGHT_M = 0.04;

export interface FeaturePoseEstimate {
  readonly referenceFromCamera: Pose;
  /** Number of keypoint matches consistent with the pose. */
  readonly inlierCount: number;
}

interface Match {
  readonly reference: Vec3;
  readonly query: Vec3;
  readonly toleranceM: number;
}

/** Returns mutual nearest-neighbor matches, in order of increasing Hamming distance. */
function matchKeypoints(reference: FrameFeatures, query: FrameFeatures): Match[] {
  const [referenceCount, queryCount] = [reference.pointsM.length / 3, query.pointsM.length / 3];
  // Each entry packs the Hamming distance in the high 16 bits and the matched index in the low 16 bits.
  const bestForReference = new Int32Array(referenceCount).fill(MAX_MATCH_BITS << 16);
  const bestForQuery = new Int32Array(queryCount).fill(MAX_MATCH_BITS << 16);
  for (let i = 0; i < queryCount; i++) {
    for (let j = 0; j < referenceCount; j++) {
      const bits = computeHammingDistance(query.descriptors, i, reference.descriptors, j) << 16;
      if ((bits | j) < bestForQuery[i]) bestForQuery[i] = bits | j;
      if ((bits | i) < bestForReference[j]) bestForReference[j] = bits | i;
    }
  }
  const getPoint = ({ pointsM }: FrameFeatures, index: number) =>
    [...pointsM.subarray(3 * index, 3 * index + 3)] as Vec3;
  return [...bestForQuery.keys()]
    .filter(
      (i) => bestForQuery[i] >> 16 < MAX_MATCH_BITS && (bestForReference[bestForQuery[i] & 0xffff] & 0xffff) === i,
    )
    .sort((a, b) => bestForQuery[a] - bestForQuery[b])
    .slice(0, MAX_MATCHES)
    .map((i) => {
      const pair = { reference: getPoint(reference, bestForQuery[i] & 0xffff), query: getPoint(query, i) };
      return { ...pair, toleranceM: 0.015 + 0.01 * (pair.query[2] + pair.reference[2]) };
    });
}

/** Returns the coordinate frame defined by three points, or `undefined` if they are nearly collinear. */
function computeTriangleFrame(a: Vec3, b: Vec3, c: Vec3): Pose | undefined {
  const x = vec3.normalize([0, 0, 0], vec3.subtract([0, 0, 0], b, a)) as Vec3;
  const z = vec3.cross([0, 0, 0], x, vec3.subtract([0, 0, 0], c, a)) as Vec3;
  if (Math.min(vec3.length(z), vec3.distance(a, b)) < MIN_TRIANGLE_HEIGHT_M) return undefined;
  vec3.normalize(z, z);
  return createPoseFromAxes(
    x,
    vec3.cross([0, 0, 0], z, x) as Vec3,
    z,
    a.map((value, axis) => (value + b[axis] + c[axis]) / 3) as Vec3,
  );
}

/** Estimates the query camera's pose in the reference camera frame by 3-point RANSAC, as an initial guess for ICP. */
export function estimatePoseRansac(reference: FrameFeatures, query: FrameFeatures): FeaturePoseEstimate | undefined {
  const matches = matchKeypoints(reference, query);
  // Rigid motion preserves pairwise distances, which rejects most triples before a pose is computed.
  const isRigid = (a: Match, b: Match) =>
    a !== b && Math.abs(vec3.distance(a.query, b.query) - vec3.distance(a.reference, b.reference)) < a.toleranceM;
  const random = createSeededRandom(1);
  const pickRandom = (from: readonly Match[]): Match | undefined => from[Math.floor(random() * from.length)];
  let best: FeaturePoseEstimate | undefined;
  for (let iteration = 0; iteration < RANSAC_ITERATIONS && matches.length >= 3; iteration++) {
    const a = matches[iteration % matches.length];
    const consistentMatches = matches.filter((match) => isRigid(a, match));
    const b = pickRandom(consistentMatches);
    const c = b && pickRandom(consistentMatches.filter((match) => isRigid(b, match)));
    if (!b || !c || consistentMatches.length < (best?.inlierCount ?? 0)) continue;
    const [inReference, inQuery] = [
      computeTriangleFrame(a.reference, b.reference, c.reference),
      computeTriangleFrame(a.query, b.query, c.query),
    ];
    if (!inReference || !inQuery) continue;
    const referenceFromCamera = composePoses(inReference, invertPose(inQuery));
    const isInlier = ({ reference, query, toleranceM }: Match) =>
      vec3.distance(transformPoint(referenceFromCamera, query), reference) < toleranceM;
    const inlierCount = 1 + consistentMatches.filter(isInlier).length;
    if (inlierCount > (best?.inlierCount ?? 0)) best = { referenceFromCamera, inlierCount };
  }
  return best && best.inlierCount >= MIN_INLIERS ? best : undefined;
}
