/** A point cloud with a class id per point. Vector attributes are packed, three values per point. */
export interface LabeledCloud {
  readonly positionsM: Float32Array;
  /** Class ids; 0 is unlabeled. */
  readonly labels: Uint16Array;
}

/** A map's point cloud with all per-point attributes. */
export interface MapCloud extends LabeledCloud {
  /** Unit normals, oriented toward the cameras that observed the surface. */
  readonly normals: Float32Array;
  /** Red, green, blue. */
  readonly colors: Uint8Array;
  /** The probability of each label. */
  readonly confidences: Float32Array;
}

export function allocateCloud(pointCount: number): MapCloud {
  return {
    positionsM: new Float32Array(3 * pointCount),
    normals: new Float32Array(3 * pointCount),
    colors: new Uint8Array(3 * pointCount),
    labels: new Uint16Array(pointCount),
    confidences: new Float32Array(pointCount),
  };
}
