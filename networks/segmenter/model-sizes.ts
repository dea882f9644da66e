import type { BackboneConfig } from './backbone.js';

export interface ModelSize extends BackboneConfig {
  /** Whether predictions are averaged with those of the horizontally flipped image. */
  readonly mirror: boolean;
}

export const MODEL_SIZE_NAMES = ['fast', 'balanced', 'accurate'] as const;
export type ModelSizeName = (typeof MODEL_SIZE_NAMES)[number];

/** Sizes with the same backbone share one head in heads/. */
export const MODEL_SIZES: Record<ModelSizeName, ModelSize> = {
  fast: { backbone: 'dinov2-small', blocks: [8, 12], patchCount: 192, mirror: false },
  balanced: { backbone: 'dinov2-small', blocks: [8, 12], patchCount: 475, mirror: false },
  accurate: { backbone: 'dinov2-base', blocks: [8, 12], patchCount: 972, mirror: true },
};
