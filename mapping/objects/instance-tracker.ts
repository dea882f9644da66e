import { composePoses, invertPose, createPose, rotateVector, type Pose, type Vec3 } from '../../core/geometry/pose.js';
import type { PoseGraph } from '../pose-graph/pose-graph.js';
import { computeBoxIou, type OrientedBox } from './box.js';

/** Box expansion that lets planar and slightly displaced objects overlap their previous boxes. */
const MARGIN_M = 0.1;
const MIN_IOU = 0.02;
/**
 * Score factor for a match across classes, so that an id survives a class change but same-class matches take priority.
 */
const OTHER_CLASS_WEIGHT = 0.1;
/** Number of updates for which a missing or merged object can reappear with its id. */
const MAX_MISSED_UPDATES = 30;
/** A keyframe observes the points within this range and this cosine of its optical axis. */
const VIEW_CONE = { rangeM: 4, cosine: 0.8 };

export interface DetectedObject {
  readonly label: number;
  /** Mean label probability, reduced for small objects. */
  readonly confidence: number;
  readonly box: OrientedBox;
}

export interface MapObject extends DetectedObject {
  /** Starts at 1 and is never reused. */
  readonly id: number;
}

interface TrackedInstance {
  readonly id: number;
  readonly label: number;
  readonly sizeM: Vec3;
  /**
   * The box pose relative to the first and last observing keyframes. Its surfels are anchored to these or to keyframes
   * between them, so after a loop closure it matches one of the poses.
   */
  readonly anchoredBoxes: readonly { readonly anchor: number; readonly anchorFromBox: Pose }[];
  readonly missedUpdates: number;
}

/** The instance tracker's persistent state, which is stored in the map file. */
export interface InstanceRegistry {
  readonly lastId: number;
  readonly instances: readonly TrackedInstance[];
}

export const getBoxPose = ({ centerM, yawRad }: OrientedBox): Pose =>
  createPose(centerM, [0, 0, Math.sin(yawRad / 2), Math.cos(yawRad / 2)]);

const getBoundingRadiusM = ({ sizeM: [x, y] }: OrientedBox) => (x + y) / 2 + MARGIN_M;

function getMapBoxes({ anchoredBoxes, sizeM }: TrackedInstance, { keyframes }: PoseGraph): OrientedBox[] {
  return anchoredBoxes.map(({ anchor, anchorFromBox }) => {
    const mapFromBox = composePoses(keyframes[anchor].mapFromCamera, anchorFromBox);
    const [x, y] = rotateVector(mapFromBox, [1, 0, 0]);
    return { centerM: mapFromBox.translation, sizeM, yawRad: Math.atan2(y, x) };
  });
}

/**
 * Returns a function that anchors a box to the first and last keyframes that observe it, or else to the nearest
 * keyframe.
 */
function createBoxAnchorer(graph: PoseGraph): (box: OrientedBox) => TrackedInstance['anchoredBoxes'] {
  const keyframes = graph.getKeyframes(graph.mainSubmapId);
  const axes = keyframes.map(({ mapFromCamera }) => rotateVector(mapFromCamera, [0, 0, 1]));
  return (box) => {
    const [x, y, z] = box.centerM;
    let [first, last, nearest, nearestM] = [-1, -1, 0, Infinity];
    keyframes.forEach(({ mapFromCamera: { translation: cameraPosition } }, index) => {
      const distanceM = Math.sqrt(
        (x - cameraPosition[0]) ** 2 + (y - cameraPosition[1]) ** 2 + (z - cameraPosition[2]) ** 2,
      );
      const depthM =
        (x - cameraPosition[0]) * axes[index][0] +
        (y - cameraPosition[1]) * axes[index][1] +
        (z - cameraPosition[2]) * axes[index][2];
      if (distanceM < nearestM) [nearest, nearestM] = [index, distanceM];
      if (distanceM < VIEW_CONE.rangeM && depthM > VIEW_CONE.cosine * distanceM)
        [first, last] = [first < 0 ? index : first, index];
    });
    return [...new Set(first < 0 ? [nearest] : [first, last])].map((index) => ({
      anchor: keyframes[index].id,
      anchorFromBox: composePoses(invertPose(keyframes[index].mapFromCamera), getBoxPose(box)),
    }));
  };
}

/** Keeps object ids stable across successive detections by greedy IoU matching. */
export class InstanceTracker {
  constructor(
    private readonly graph: PoseGraph,
    public registry: InstanceRegistry = { lastId: 0, instances: [] },
  ) {}

  /** Returns `detections` with their ids, in the same order, and updates the registry. */
  assignIds(detections: readonly DetectedObject[]): MapObject[] {
    const matches: { object: DetectedObject; id: number; score: number }[] = [];
    for (const instance of this.registry.instances) {
      for (const previousBox of getMapBoxes(instance, this.graph)) {
        for (const object of detections) {
          const { box, label } = object;
          if (
            Math.abs(box.centerM[0] - previousBox.centerM[0]) >
            getBoundingRadiusM(box) + getBoundingRadiusM(previousBox)
          )
            continue;
          const score = computeBoxIou(box, previousBox, MARGIN_M) * (label === instance.label ? 1 : OTHER_CLASS_WEIGHT);
          if (score > MIN_IOU) matches.push({ object, id: instance.id, score });
        }
      }
    }
    const [ids, assignedIds] = [new Map<DetectedObject, number>(), new Set<number>()];
    for (const { object, id } of matches.sort((a, b) => b.score - a.score)) {
      if (ids.has(object) || assignedIds.has(id)) continue;
      ids.set(object, id);
      assignedIds.add(id);
    }
    let { lastId } = this.registry;
    const objects = detections.map((object) => {
      const { label, confidence, box } = object;
      return { id: ids.get(object) ?? ++lastId, label, confidence, box };
    });
    const anchorBox = createBoxAnchorer(this.graph);
    const present = objects.map(({ id, label, box }) => ({
      id,
      label,
      sizeM: box.sizeM,
      anchoredBoxes: anchorBox(box),
      missedUpdates: 0,
    }));
    const absent = this.registry.instances
      .filter(({ id, missedUpdates }) => !assignedIds.has(id) && missedUpdates < MAX_MISSED_UPDATES)
      .map((instance) => ({ ...instance, missedUpdates: instance.missedUpdates + 1 }));
    this.registry = { lastId, instances: [...present, ...absent] };
    return objects;
  }
}
