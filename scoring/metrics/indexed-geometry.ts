import { PointIndex, TriangleIndex } from '../../compute/spatial/nearest-neighbors.js';
import { gatherPositions } from '../../compute/spatial/morton-order.js';
import { UserError } from '../../core/runtime/errors.js';
import type { LabelSetName } from '../../core/labels/labels.js';
import { convertLabels } from './label-ids.js';
import type { InstanceMask } from './masks.js';
import { countMatching } from './statistics.js';

/** A point cloud, a mesh, or labels without positions. Each metric requires only some of the fields. */
export interface Geometry {
  /** If undefined, the other fields refer to the other input's points, by index. */
  readonly positionsM?: Float32Array;
  readonly triangles?: Uint32Array;
  readonly labels?: Uint16Array;
  /** The label set of `labels` and of the labels of `masks`; nyu40 by default. */
  readonly labelSet?: LabelSetName;
  /** For a reference: each point's 1-based instance id, or 0 for none. */
  readonly instances?: Uint16Array;
  /** For an estimate: its instance masks. If undefined, they are clustered from `labels`. */
  readonly masks?: readonly InstanceMask[];
  readonly confidences?: Float32Array;
  /** The number of points, if there are neither `positionsM` nor `labels`. */
  readonly pointCount?: number;
}

const OVERLAP_SAMPLE_COUNT = 2000;

export const getGeometryPointCount = ({ positionsM, labels, pointCount }: Geometry) =>
  positionsM ? positionsM.length / 3 : (labels?.length ?? pointCount ?? 0);

/**
 * Whether the points correspond by index (identical positions, or none in one input), so that no search or alignment is
 * needed.
 */
export function hasSamePoints(
  { positionsM: firstPositionsM }: Geometry,
  { positionsM: secondPositionsM }: Geometry,
): boolean {
  const toBytes = ({ buffer, byteOffset, byteLength }: Float32Array) => Buffer.from(buffer, byteOffset, byteLength);
  return !firstPositionsM || !secondPositionsM || toBytes(firstPositionsM).equals(toBytes(secondPositionsM));
}

export function createIndexRange(count: number): Int32Array {
  const indices = new Int32Array(count);
  for (let i = 0; i < count; i++) indices[i] = i;
  return indices;
}

/** A reference or an estimate, with lazily built nearest-neighbor indices. */
export class IndexedGeometry {
  readonly count: number;
  #pointIndex: PointIndex | undefined;
  #triangleIndex: TriangleIndex | undefined;

  constructor(
    readonly name: string,
    readonly geometry: Geometry,
  ) {
    this.count = getGeometryPointCount(geometry);
  }

  requireField<Field extends 'positionsM' | 'labels' | 'instances'>(field: Field): NonNullable<Geometry[Field]> {
    const value = this.geometry[field];
    if (!value) throw new UserError(`the ${this.name} has no ${field === 'positionsM' ? 'positions' : field}`);
    return value;
  }

  getLabels(labelSet: LabelSetName, labels: ArrayLike<number> = this.requireField('labels')): Uint16Array {
    return convertLabels(labels, this.geometry.labelSet ?? 'nyu40', labelSet);
  }

  get pointIndex(): PointIndex {
    return (this.#pointIndex ??= new PointIndex(this.requireField('positionsM')));
  }

  /** The triangle index, or the point index if there are no triangles. */
  get surfaceIndex(): PointIndex | TriangleIndex {
    const { triangles } = this.geometry;
    if (!triangles?.length) return this.pointIndex;
    return (this.#triangleIndex ??= new TriangleIndex({ positionsM: this.requireField('positionsM'), triangles }));
  }

  /** Returns the fraction of an even sample of the points that is within `maxDistanceM` of `other`. */
  computeFractionNear(other: IndexedGeometry, maxDistanceM: number): number {
    const stride = Math.ceil(this.count / OVERLAP_SAMPLE_COUNT);
    const sample = gatherPositions(
      this.requireField('positionsM'),
      createIndexRange(Math.ceil(this.count / stride)).map((i) => stride * i),
    );
    const { indices } = other.surfaceIndex.findNearest(sample, maxDistanceM);
    return (
      countMatching(indices, (index) => index >= 0) / countMatching(indices, (_, i) => !Number.isNaN(sample[3 * i]))
    );
  }

  /**
   * Whether the coordinates with magnitude above `distanceM` outnumber half the points, so that outliers have no
   * effect.
   */
  isFarFromOrigin(distanceM: number): boolean {
    return 2 * countMatching(this.requireField('positionsM'), (m) => Math.abs(m) > distanceM) > this.count;
  }

  /** The axis-aligned bounding box in meters, formatted for error messages. */
  get boundsText(): string {
    const positionsM = this.requireField('positionsM');
    const formatCorner = (selectBound: (a: number, b: number) => number, initialValue: number) =>
      [0, 1, 2].map((axis) =>
        positionsM
          .reduce(
            (best, m, index) => (index % 3 === axis && Number.isFinite(m) ? selectBound(best, m) : best),
            initialValue,
          )
          .toFixed(1),
      );
    return `(${formatCorner(Math.min, Infinity).join(', ')}) to (${formatCorner(Math.max, -Infinity).join(', ')})`;
  }
}
