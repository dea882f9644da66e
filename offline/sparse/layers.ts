import type { Activation } from './convolution.js';

/** Per-voxel features on one pyramid level. Level 0 is the finest, and each level doubles the voxel size. */
export interface SparseFeatures {
  readonly level: number;
  readonly channels: number;
}

/** Features computed from other features by one convolution (see `ConvolutionOperands`). */
export interface SparseLayer extends SparseFeatures {
  readonly bias: Float32Array;
  readonly residual?: SparseFeatures;
  readonly dense: readonly { readonly from: SparseFeatures; readonly weight: Float32Array }[];
  /** Input from an adjacent level, or from the same level without the center offset. One weight matrix per offset. */
  readonly sparse?: { readonly from: SparseFeatures; readonly weights: readonly Float32Array[] };
  readonly activation: Activation;
  readonly appended?: SparseFeatures;
}

export interface SparseNetwork {
  readonly input: SparseFeatures;
  readonly output: SparseLayer;
}

export const isSparseLayer = (features: SparseFeatures): features is SparseLayer => 'bias' in features;
