// The values of the score options, defined in docs/scoring.md. This module has no imports, so that `--help` loads
// quickly.

export const PROTOCOLS = ['scannet', 'segtester', 'mapped'] as const;
export type ScoringProtocol = (typeof PROTOCOLS)[number];

/** The source of an estimate's instances: its own masks, or clusters of its labels as in segtester. */
export const OBJECT_SOURCES = ['own', 'clusters'] as const;
export type ObjectSource = (typeof OBJECT_SOURCES)[number];

export const ALIGNMENTS = ['rigid', 'similarity', 'scale', 'origin', 'none'] as const;
export type AlignmentMode = (typeof ALIGNMENTS)[number];

export const DELTA_UNITS = ['frames', 's', 'm', 'deg'] as const;
export type DeltaUnit = (typeof DELTA_UNITS)[number];

/** evo's defaults, except for `align`, which follows published ATE results. */
export const TRAJECTORY_DEFAULTS = { align: 'rigid', maxGapS: 0.01, delta: 1, deltaUnit: 'frames' } as const;

export const STAMP_UNITS = ['s', 'ms', 'us', 'ns'] as const;
export type StampUnit = (typeof STAMP_UNITS)[number];

/** The mappings from a file's raw label ids to classes. */
export const ID_SCHEMES = ['nyu40', 'nyu13', 'nyu40-from-0', 'scannet20-from-0', 'scannet20-from-1'] as const;
export type IdScheme = (typeof ID_SCHEMES)[number];
