// Tests a loop against the uncertainty that accumulates along the pose graph between its two keyframes.
import { computeQuadraticForm6, invertPositiveDefinite6, transformCovariance6 } from '../../core/geometry/matrix6.js';
import { composePoses, IDENTITY, invertPose, type Pose } from '../../core/geometry/pose.js';
import { computeAdjoint } from '../../core/geometry/se3.js';
import { computeEdgeCovariance } from './edge-covariance.js';
import type { PoseGraphEdge } from './edge.js';
import { computeResidual } from './optimizer.js';

/** Returns the edges of the path from `start` to `end` with the least total covariance trace, last edge first. */
function findLeastUncertainPath(
  nodeCount: number,
  edges: readonly PoseGraphEdge[],
  start: number,
  end: number,
): PoseGraphEdge[] | undefined {
  const totals = new Float64Array(nodeCount).fill(Infinity).fill(0, start, start + 1);
  const incomingEdges = new Map<number, PoseGraphEdge>();
  const weightedEdges = edges.map((edge) => ({
    edge,
    trace: computeEdgeCovariance(edge).reduce((sum, value, index) => (index % 7 === 0 ? sum + value : sum)),
  }));
  // Bellman-Ford. Edges are in traversal order, so one forward and one backward pass nearly converge.
  const sweep = [...weightedEdges, ...weightedEdges.toReversed()];
  for (let changed = true; changed;) {
    changed = false;
    for (const { edge, trace } of sweep) {
      const near = totals[edge.from] < totals[edge.to] ? edge.from : edge.to;
      const far = edge.from + edge.to - near;
      if (!(totals[near] + trace < totals[far])) continue;
      totals[far] = totals[near] + trace;
      incomingEdges.set(far, edge);
      changed = true;
    }
  }
  if (totals[end] === Infinity) return undefined;
  const path: PoseGraphEdge[] = [];
  for (let node = end; node !== start;) {
    const edge = incomingEdges.get(node)!;
    path.push(edge);
    node = edge.from + edge.to - node;
  }
  return path;
}

/**
 * Returns the squared Mahalanobis distance between `loop` and the current relative pose of its keyframes, or 0 if no
 * path connects them. The covariance of one path is an upper bound on that of the whole graph.
 */
export function computeSquaredLoopDistance(
  keyframes: readonly { readonly mapFromCamera: Pose }[],
  edges: readonly PoseGraphEdge[],
  loop: PoseGraphEdge,
): number {
  const path = findLeastUncertainPath(keyframes.length, edges, loop.from, loop.to);
  if (!path) return 0;
  const toFromMap = invertPose(keyframes[loop.to].mapFromCamera);
  const getRelativePose = (id: number) => composePoses(toFromMap, keyframes[id].mapFromCamera);
  const covariance = computeEdgeCovariance(loop);
  for (const edge of path) {
    const adjoint = computeAdjoint(getRelativePose(edge.to));
    transformCovariance6(adjoint, computeEdgeCovariance(edge)).forEach((value, index) => (covariance[index] += value));
  }
  const residual = computeResidual(loop.fromFromTo, invertPose(getRelativePose(loop.from)));
  return computeQuadraticForm6(invertPositiveDefinite6(covariance), residual);
}

/** Like `computeSquaredLoopDistance`, but as if no loop had been closed. Infinity if odometry gives no path. */
export function computeSquaredDistanceToOdometry(
  nodeCount: number,
  edges: readonly PoseGraphEdge[],
  loop: PoseGraphEdge,
): number {
  const path = findLeastUncertainPath(
    nodeCount,
    edges.filter(({ isLoop }) => !isLoop),
    loop.from,
    loop.to,
  );
  if (!path) return Infinity;
  const keyframes = Array.from({ length: nodeCount }, () => ({ mapFromCamera: IDENTITY }));
  let node = loop.to;
  for (const { from, to, fromFromTo } of path) {
    const next = from + to - node;
    const nodeFromNext = node === from ? fromFromTo : invertPose(fromFromTo);
    keyframes[next].mapFromCamera = composePoses(keyframes[node].mapFromCamera, nodeFromNext);
    node = next;
  }
  return computeSquaredLoopDistance(keyframes, path, loop);
}
