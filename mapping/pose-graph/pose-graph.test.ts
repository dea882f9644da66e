import assert from 'node:assert/strict';
import { composePoses, computePoseDistance, IDENTITY, invertPose } from '../../core/geometry/pose.js';
import { computeExponential } from '../../core/geometry/se3.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { CholeskyDecomposition, Matrix } from 'ml-matrix';
import { computeEdgeCovariance } from './edge-covariance.js';
import { computeSquaredLoopDistance } from './loop-gate.js';
import { PoseGraph } from './pose-graph.js';

const translateZ = (zM) => computeExponential([0, 0, zM, 0, 0, 0]);

/** A camera that moves along its optical axis, with one keyframe per 0.25 m. */
function createStraightGraph(edgeCount, getUnobservedDriftM = () => 0) {
  const graph = new PoseGraph();
  for (let id = 0; id <= edgeCount; id++) {
    const keyframe = graph.addKeyframe(translateZ(0.25 * id), undefined, 0);
    if (id > 0) graph.addOdometryEdge(graph.keyframes[id - 1], keyframe, getUnobservedDriftM(id - 1));
  }
  return graph;
}

/** Returns the arguments of a loop that is `errorM` longer than the odometry between its keyframes. */
const createLoop = ({ keyframes }, from, to, errorM) => [
  keyframes[from],
  keyframes[to],
  translateZ(0.25 * (to - from) + errorM),
];

describe('computeSquaredLoopDistance', () => {
  it('averages its 6 degrees of freedom on curved paths whose errors are drawn from the edge covariances', () => {
    const random = createSeededRandom(1);
    const sampleNormal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
    const measureEdge = (groundTruth, from, to, isLoop) => {
      const edge = { from, to, isLoop, unobservedDriftM: from === 5 ? 0.3 : 0 };
      const root = new CholeskyDecomposition(
        Matrix.from1DArray(
          6,
          6,
          computeEdgeCovariance(edge).map((value) => Number(value.toFixed(12))),
        ),
      ).lowerTriangularMatrix;
      const error = computeExponential(
        root.mmul(Matrix.columnVector(Array.from({ length: 6 }, sampleNormal))).to1DArray(),
      );
      return { ...edge, fromFromTo: composePoses(composePoses(invertPose(groundTruth[from]), groundTruth[to]), error) };
    };
    const groundTruth = Array.from({ length: 21 }, (_, id) =>
      computeExponential([0, 0.1 * id, 0.5 * id, 0, 0.15 * id, 0]),
    );
    const trialCount = 200;
    let sum = 0;
    for (let trial = 0; trial < trialCount; trial++) {
      const [keyframes, edges] = [[{ mapFromCamera: IDENTITY }], []];
      for (let id = 1; id < groundTruth.length; id++) {
        const isReversed = id % 3 === 0;
        const edge = isReversed
          ? measureEdge(groundTruth, id, id - 1, false)
          : measureEdge(groundTruth, id - 1, id, false);
        const step = isReversed ? invertPose(edge.fromFromTo) : edge.fromFromTo;
        keyframes.push({ mapFromCamera: composePoses(keyframes.at(-1).mapFromCamera, step) });
        edges.push(edge);
      }
      sum += computeSquaredLoopDistance(keyframes, edges, measureEdge(groundTruth, 0, 20, true));
    }
    // The standard error of the mean is sqrt(12 / trialCount) = 0.24.
    assert.ok(Math.abs(sum / trialCount - 6) < 0.75, `${sum / trialCount}`);
  });
});

describe('PoseGraph', () => {
  it('allows less drift along a straight path than across it, where rotation errors have a lever arm', () => {
    const graph = createStraightGraph(200);
    const [from, to, exact] = createLoop(graph, 0, 200, 0);
    assert.ok(graph.isLoopPlausible(from, to, composePoses(exact, computeExponential([3, 0, 0, 0, 0, 0]))));
    assert.ok(graph.isLoopPlausible(...createLoop(graph, 0, 200, 0.5)));
    assert.ok(!graph.isLoopPlausible(...createLoop(graph, 0, 200, 3)));
  });

  it('allows less drift once another loop shortens the path', () => {
    const graph = createStraightGraph(200);
    graph.closeLoop(...createLoop(graph, 2, 198, 0));
    assert.ok(!graph.isLoopPlausible(...createLoop(graph, 0, 200, 0.5)));
  });

  it('allows any loop between submaps', () => {
    const graph = createStraightGraph(2);
    assert.ok(graph.isLoopPlausible(graph.keyframes[0], graph.addKeyframe(IDENTITY, undefined), translateZ(100)));
  });

  it('allows unobserved drift, and assigns the correction to its edge', () => {
    const graph = createStraightGraph(3, (index) => (index === 1 ? 1 : 0));
    assert.ok(graph.isLoopPlausible(...createLoop(graph, 0, 3, 0.5)));
    graph.closeLoop(...createLoop(graph, 0, 3, 0.5));
    assert.deepEqual(
      graph.keyframes.map(({ mapFromCamera }) => mapFromCamera.translation[2].toFixed(2)),
      ['0.00', '0.25', '1.00', '1.25'],
    );
  });

  it('replaces an accepted false loop after four conflicting loops, unless odometry contradicts those too', () => {
    const graph = createStraightGraph(200);
    const getLoopStarts = () => graph.edges.filter(({ isLoop }) => isLoop).map(({ from }) => from);
    graph.proposeLoop(...createLoop(graph, 5, 195, 0.8));
    for (const from of [1, 2, 3, 4]) graph.proposeLoop(...createLoop(graph, from, 200 - from, 3));
    for (const from of [1, 2, 3]) graph.proposeLoop(...createLoop(graph, from, 200 - from, 0));
    assert.deepEqual(getLoopStarts(), [5]);
    graph.proposeLoop(...createLoop(graph, 4, 196, 0));
    assert.deepEqual(getLoopStarts(), [1, 2, 3, 4]);
    assert.ok(computePoseDistance(graph.keyframes[200].mapFromCamera, translateZ(50)).distanceM < 1e-3);
  });

  it('removes a loop that two others contradict, and restores the poses', () => {
    const graph = createStraightGraph(100);
    graph.closeLoop(...createLoop(graph, 1, 99, 0.6));
    assert.ok(graph.keyframes[100].mapFromCamera.translation[2] > 25.5);
    graph.addEdge({ from: 0, to: 100, fromFromTo: translateZ(25), isLoop: true, unobservedDriftM: 0 });
    const { revision } = graph;
    graph.closeLoop(...createLoop(graph, 2, 98, 0));
    assert.deepEqual(
      graph.edges.filter(({ isLoop }) => isLoop).map(({ from }) => from),
      [0, 2],
    );
    assert.ok(graph.loopCount === 2 && graph.revision > revision);
    assert.equal(graph.computeHopCounts(graph.keyframes[1]).get(graph.keyframes[99]), 3);
    for (const { id, mapFromCamera } of graph.keyframes)
      assert.ok(computePoseDistance(mapFromCamera, translateZ(0.25 * id)).distanceM < 1e-3);
  });
});
