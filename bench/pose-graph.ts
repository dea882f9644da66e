// Times one loop closure, from the gate to the corrected poses, on synthetic graphs of 5,000 keyframes.
import { composePoses, invertPose, type Pose } from '../core/geometry/pose.js';
import { computeExponential } from '../core/geometry/se3.js';
import { createSeededRandom } from '../core/runtime/random.js';
import { PoseGraph } from '../mapping/pose-graph/pose-graph.js';
import type { Measurement, Suite } from './context.js';

const KEYFRAME_COUNT = 5000;
const SPACING_M = 0.25;
/** A revisit gives one loop per this many keyframes, since the loop closer ignores keyframes that are fewer edges apart. */
const LOOP_INTERVAL = 7;

/** Closes the last loop of `lapCount` circular laps, with all earlier loops in the graph but none of the drift corrected. */
function measureLoopClosure(lapCount: number): Measurement {
  const lapLength = KEYFRAME_COUNT / lapCount;
  const random = createSeededRandom(1);
  const getGroundTruth = (id: number) =>
    computeExponential([0, 0, SPACING_M * id, 0, (2 * Math.PI * id) / lapLength, 0]);
  const measureMotion = (from: number, to: number): Pose =>
    composePoses(
      composePoses(invertPose(getGroundTruth(from)), getGroundTruth(to)),
      computeExponential([0.02, 0.02, 0.02, 0.01, 0.01, 0.01].map((range) => range * (random() - 0.5))),
    );
  const graph = new PoseGraph();
  const { keyframes } = graph;
  const images = Promise.withResolvers<never>().promise;
  graph.addKeyframe(getGroundTruth(0), images);
  for (let id = 1; id <= KEYFRAME_COUNT; id++) {
    graph.addKeyframe(composePoses(keyframes[id - 1].mapFromCamera, measureMotion(id - 1, id)), images, 0);
    graph.addOdometryEdge(keyframes[id - 1], keyframes[id], 0);
    const from = id - lapLength;
    if (from > 0 && id % LOOP_INTERVAL === 0)
      graph.addEdge({ from, to: id, fromFromTo: measureMotion(from, id), isLoop: true, unobservedDriftM: 0 });
  }
  const loop = [keyframes[0], keyframes[KEYFRAME_COUNT], measureMotion(0, KEYFRAME_COUNT)] as const;
  const startUsage = process.threadCpuUsage();
  graph.isLoopPlausible(...loop);
  graph.closeLoop(...loop);
  const { user, system } = process.threadCpuUsage(startUsage);
  const name = `${KEYFRAME_COUNT} keyframes, ${graph.loopCount} loops: CPU time`;
  return { name, value: (user + system) / 1e6, unit: 's', atMost: 1 };
}

export const benchmarkPoseGraph: Suite = () => Promise.resolve([1, 2, 10].map(measureLoopClosure));
