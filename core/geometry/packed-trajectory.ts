import type { Pose, StampedPose } from './pose.js';

/** tx, ty, tz, qx, qy, qz, qw. */
const POSE_STRIDE = 7;

/** Stamped poses in typed arrays: 64 bytes a pose, where `StampedPose` objects take about 300. */
export class PackedTrajectory {
  constructor(
    readonly stampsS: Float64Array,
    /** `POSE_STRIDE` values for each stamp. */
    private readonly poseValues: Float64Array,
  ) {}

  /** Keeps the order of `poses`. */
  static from(poses: Iterable<StampedPose>): PackedTrajectory {
    const builder = new TrajectoryBuilder();
    for (const pose of poses) builder.add(pose);
    return builder.build();
  }

  get length(): number {
    return this.stampsS.length;
  }

  getPose(index: number): Pose {
    const values = this.poseValues;
    const offset = POSE_STRIDE * index;
    return {
      translation: [values[offset], values[offset + 1], values[offset + 2]],
      rotation: [values[offset + 3], values[offset + 4], values[offset + 5], values[offset + 6]],
    };
  }

  toStampedPoses(): StampedPose[] {
    return Array.from(this.stampsS, (stampS, index) => ({ stampS, pose: this.getPose(index) }));
  }

  /** The result shares the pose values. */
  mapStamps(convertStamp: (stampS: number) => number): PackedTrajectory {
    return new PackedTrajectory(this.stampsS.map(convertStamp), this.poseValues);
  }

  /** Copies the poses at `indices`, in that order. */
  select(indices: Uint32Array): PackedTrajectory {
    const stampsS = new Float64Array(indices.length);
    const poseValues = new Float64Array(POSE_STRIDE * indices.length);
    indices.forEach((source, target) => {
      stampsS[target] = this.stampsS[source];
      for (let column = 0; column < POSE_STRIDE; column++)
        poseValues[POSE_STRIDE * target + column] = this.poseValues[POSE_STRIDE * source + column];
    });
    return new PackedTrajectory(stampsS, poseValues);
  }

  /** Stable. Returns this trajectory itself if it is already in time order. */
  toSorted(): PackedTrajectory {
    const { stampsS } = this;
    if (stampsS.every((stampS, index) => index === 0 || stampS >= stampsS[index - 1])) return this;
    const indices = new Uint32Array(this.length).map((_, index) => index);
    return this.select(indices.sort((a, b) => stampsS[a] - stampsS[b] || a - b));
  }
}

/** `transfer` frees the old buffer at once, without waiting for garbage collection. */
const resizeArray = (array: Float64Array<ArrayBuffer>, length: number) =>
  new Float64Array(array.buffer.transfer(length * Float64Array.BYTES_PER_ELEMENT));

/** Collects poses whose count is not known in advance. It cannot be used after `build`. */
export class TrajectoryBuilder {
  #stampsS = new Float64Array(64);
  #poseValues = new Float64Array(POSE_STRIDE * 64);
  #length = 0;

  add({ stampS, pose: { translation, rotation } }: StampedPose): void {
    if (this.#length === this.#stampsS.length) this.#setCapacity(2 * this.#length);
    const offset = POSE_STRIDE * this.#length;
    for (let axis = 0; axis < 3; axis++) this.#poseValues[offset + axis] = translation[axis];
    for (let axis = 0; axis < 4; axis++) this.#poseValues[offset + 3 + axis] = rotation[axis];
    this.#stampsS[this.#length++] = stampS;
  }

  build(): PackedTrajectory {
    this.#setCapacity(this.#length);
    return new PackedTrajectory(this.#stampsS, this.#poseValues);
  }

  #setCapacity(poseCount: number): void {
    this.#stampsS = resizeArray(this.#stampsS, poseCount);
    this.#poseValues = resizeArray(this.#poseValues, POSE_STRIDE * poseCount);
  }
}
