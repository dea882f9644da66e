import type { Rgb } from '../../../core/labels/labels.js';
import type { Material } from './shapes.js';
import type { TextureName } from './textures.js';

export const createPlainMaterial = (tint: Rgb): Material => ({ texture: 'plain', tint, tileM: [1, 1] });
export const createWoodMaterial = (tint: Rgb): Material => ({ texture: 'wood', tint, tileM: [1.2, 0.6] });
export const createClothMaterial = (tint: Rgb, texture: TextureName = 'fabric'): Material => ({
  texture,
  tint,
  tileM: [0.7, 0.7],
});
export const createPlasterMaterial = (tint: Rgb): Material => ({ texture: 'plaster', tint, tileM: [1.5, 1.5] });
export const createPrintMaterial = (texture: TextureName): Material => ({ texture, tint: [255, 255, 255] });

export const WHITE_PAINT = createPlainMaterial([246, 244, 238]);
export const BLACK_PLASTIC = createPlainMaterial([30, 30, 33]);
export const STEEL = createPlainMaterial([150, 148, 144]);
export const BRASS = createPlainMaterial([176, 140, 74]);
export const LINEN = createClothMaterial([255, 253, 248]);
export const OAK = createWoodMaterial([200, 150, 98]);
export const CHERRY = createWoodMaterial([156, 92, 56]);
export const WALNUT = createWoodMaterial([108, 72, 50]);
