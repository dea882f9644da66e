// The data embedded in the report page. Both the generator and the browser script import this module.

/**
 * Byte offsets within a packed point. The first six bytes are x, y and z as uint16 multiples of `stepM` from `cornerM`.
 */
export const POINT_LAYOUT = { normal: 6, label: 9, verdict: 10, distanceMm: 11, bytes: 12 } as const;
export const LABEL_VERDICT = { unscored: 0, correct: 1, incorrect: 2 } as const;

/** A downsampled cloud in random order, so that any prefix is a uniform subsample. */
export interface CloudView {
  readonly cornerM: readonly number[];
  readonly stepM: number;
  /** The surface area, over which the points are evenly distributed. */
  readonly areaM2: number;
  readonly base64: string;
}

export interface ScenePanel {
  readonly title: string;
  /** The method's scores on this scene, or its error message. */
  readonly caption: string;
  readonly isTruth?: boolean;
  readonly cloud?: CloudView;
}

export interface RankedMethod {
  readonly title: string;
  /** One for each criterion. `merit` is the ratio of the value to the best method's. */
  readonly figures: readonly { readonly text: string; readonly merit: number }[];
}

export interface ReportData {
  readonly classes: readonly { readonly id: number; readonly name: string; readonly color: readonly number[] }[];
  readonly scenes: readonly { readonly name: string; readonly panels: readonly ScenePanel[] }[];
  readonly criteria: readonly string[];
  readonly contenders: readonly RankedMethod[];
}
