import { composePoses, IDENTITY, interpolatePose, invertPose, type Pose, type StampedPose } from './pose.js';
import { findNearestStampIndex, CLOCK_RESET_THRESHOLD_S } from './stamps.js';

/** Values per sample: a translation and a quaternion. Samples are packed because a long recording has millions. */
const SAMPLE_STRIDE = 7;
/** A gap longer than this many mean sample periods is a dropout, and is not interpolated. */
const MAX_GAP_PERIODS = 5;

interface Edge {
  readonly parent: string;
  readonly stampsS: number[];
  readonly samples: number[];
  /** False while all samples are equal. Such an edge is valid at all times, whether it came from /tf or /tf_static. */
  isDynamic: boolean;
  /** The history before a backward step in time, until the next sample shows whether the clock was reset. */
  beforeReset?: Edge;
}

/** ROS 1 allowed a leading slash. */
const stripLeadingSlash = (frame: string): string => frame.replace(/^\//, '');

function getSamplePose(samples: readonly number[], index: number): Pose {
  const [tx, ty, tz, x, y, z, w] = samples.slice(SAMPLE_STRIDE * index, SAMPLE_STRIDE * (index + 1));
  return { translation: [tx, ty, tz], rotation: [x, y, z, w] };
}

function interpolateEdge({ stampsS, samples, isDynamic }: Edge, stampS: number | undefined): Pose | undefined {
  const last = stampsS.length - 1;
  if (!isDynamic || stampS === undefined) return getSamplePose(samples, last);
  const nearest = findNearestStampIndex(stampsS, stampS);
  if (stampsS[nearest] === stampS) return getSamplePose(samples, nearest);
  const before = stampsS[nearest] < stampS ? nearest : nearest - 1;
  if (before < 0 || before === last) return undefined;
  const gapS = stampsS[before + 1] - stampsS[before];
  if (gapS > (MAX_GAP_PERIODS * (stampsS[last] - stampsS[0])) / last) return undefined;
  return interpolatePose(
    getSamplePose(samples, before),
    getSamplePose(samples, before + 1),
    (stampS - stampsS[before]) / gapS,
  );
}

/** A time-varying tree of named coordinate frames, like a tf2 buffer. */
export class TransformTree {
  readonly #edgeByChild = new Map<string, Edge>();

  /** Samples older than `retentionS` may be discarded. Live input sets it; the default keeps all samples. */
  constructor(private readonly retentionS = Infinity) {}

  /**
   * Adds a `parentFromChild` sample. A static transform replaces the child's history. Non-finite transforms are
   * ignored.
   */
  add(parent: string, child: string, { stampS, pose }: StampedPose, isStatic = false): void {
    const sample = [...pose.translation, ...pose.rotation];
    if (!sample.every(Number.isFinite) || pose.rotation.every((component) => component === 0)) return;
    const edge = this.#resolveReset(stripLeadingSlash(child), stampS);
    if (!edge || isStatic) {
      this.#edgeByChild.set(stripLeadingSlash(child), {
        parent: stripLeadingSlash(parent),
        stampsS: [stampS],
        samples: sample,
        isDynamic: false,
      });
    } else if (edge.parent === stripLeadingSlash(parent)) {
      const { stampsS, samples } = edge;
      if (this.retentionS < Infinity && stampS < stampsS.at(-1)! - CLOCK_RESET_THRESHOLD_S) {
        this.#edgeByChild.set(stripLeadingSlash(child), {
          ...edge,
          stampsS: [stampS],
          samples: sample,
          beforeReset: edge,
        });
        return;
      }
      const nearest = findNearestStampIndex(stampsS, stampS);
      if (stampsS[nearest] === stampS) return;
      edge.isDynamic ||= sample.some((value, i) => value !== samples[i]);
      const index = stampsS[nearest] < stampS ? nearest + 1 : nearest;
      stampsS.splice(index, 0, stampS);
      samples.splice(SAMPLE_STRIDE * index, 0, ...sample);
      if (stampS - stampsS[0] > 2 * this.retentionS) {
        const staleCount = stampsS.findIndex((sampleStampS) => stampS - sampleStampS <= this.retentionS);
        stampsS.splice(0, staleCount);
        samples.splice(0, SAMPLE_STRIDE * staleCount);
      }
    }
  }

  /** Returns the child's edge. If `stampS` continues the history before a backward step, that history is restored. */
  #resolveReset(child: string, stampS: number): Edge | undefined {
    const edge = this.#edgeByChild.get(child);
    const beforeReset = edge?.beforeReset;
    if (!beforeReset) return edge;
    edge.beforeReset = undefined;
    if (stampS <= beforeReset.stampsS.at(-1)!) return edge;
    this.#edgeByChild.set(child, beforeReset);
    return beforeReset;
  }

  /** The frame, its parent, and so on up to the root. */
  getAncestorChain(frame: string): string[] {
    const frames = new Set<string>();
    for (let current: string | undefined = stripLeadingSlash(frame); current !== undefined && !frames.has(current);) {
      frames.add(current);
      current = this.#edgeByChild.get(current)?.parent;
    }
    return [...frames];
  }

  getChildFrames(frame: string): string[] {
    return [...this.#edgeByChild]
      .filter(([, { parent }]) => parent === stripLeadingSlash(frame))
      .map(([child]) => child);
  }

  hasFrame(frame: string): boolean {
    return this.#edgeByChild.has(stripLeadingSlash(frame)) || this.getChildFrames(frame).length > 0;
  }

  /**
   * Returns `frame`'s optical child frame, or `frame` itself if it is optical or has none. Simulators often stamp
   * images with the camera's x-forward frame, which is the optical frame's parent.
   */
  findOpticalFrame(frame: string): string {
    if (frame.includes('optical')) return frame;
    return this.getChildFrames(frame).find((child) => child.includes('optical')) ?? frame;
  }

  /** Whether the transform from `frame` to its parent has changed over time. */
  isDynamic(frame: string): boolean {
    return this.#edgeByChild.get(stripLeadingSlash(frame))?.isDynamic ?? false;
  }

  /**
   * Returns `targetFromSource` at `stampS`, or the latest if it is omitted. Undefined if the frames are not connected
   * at that time.
   */
  lookupTransform(target: string, source: string, stampS?: number): Pose | undefined {
    const paths = [this.getAncestorChain(target), this.getAncestorChain(source)];
    const commonAncestor = paths[0].find((frame) => paths[1].includes(frame));
    if (commonAncestor === undefined) return undefined;
    const [ancestorFromTarget, ancestorFromSource] = paths.map((path) =>
      path.slice(0, path.indexOf(commonAncestor)).reduce<Pose | undefined>((frameFromLeaf, frame) => {
        const parentFromFrame = interpolateEdge(this.#edgeByChild.get(frame)!, stampS);
        return parentFromFrame && frameFromLeaf && composePoses(parentFromFrame, frameFromLeaf);
      }, IDENTITY),
    );
    return ancestorFromTarget && ancestorFromSource && composePoses(invertPose(ancestorFromTarget), ancestorFromSource);
  }
}
