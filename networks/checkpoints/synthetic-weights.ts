import type { TensorReader } from './tensors.js';

/**
 * Returns `count` values in [-1, 1) · `scale` + `shift`, hashed from `key` and the index so any language can reproduce
 * them.
 */
export function createDeterministicNoise(key: string, count: number, scale = 1, shift = 0): Float32Array {
  let seed = 0x811c9dc5;
  for (const character of key) seed = Math.imul(seed ^ character.charCodeAt(0), 0x01000193);
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) {
    let bits = (seed + i) | 0;
    bits = Math.imul(bits ^ (bits >>> 16), 0x045d9f3b);
    bits = Math.imul(bits ^ (bits >>> 16), 0x045d9f3b);
    values[i] = ((bits >>> 8) / 2 ** 23 - 1) * scale + shift;
  }
  return values;
}

/** Returns synthetic weights for any tensor name and shape, scaled so that activations neither vanish nor overflow. */
export const getSyntheticTensor: TensorReader = (name, shape) => {
  const count = shape.reduce((product, length) => product * length, 1);
  if (/(bias|running_mean)$/.test(name)) return createDeterministicNoise(name, count, 1 / 32);
  if (shape.length <= 1) return createDeterministicNoise(name, count, 1 / 4, 1);
  const outputs = shape[name.endsWith('kernel') ? shape.length - 1 : 0];
  return createDeterministicNoise(name, count, Math.sqrt(6 / (count / outputs)));
};
