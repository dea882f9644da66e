/** Returns the index of the largest logit and its softmax probability. */
export function computeArgmax(logits: Float32Array): { index: number; probability: number } {
  let index = 0;
  for (let i = 1; i < logits.length; i++) if (logits[i] > logits[index]) index = i;
  let sum = 0;
  for (let i = 0; i < logits.length; i++) sum += Math.exp(logits[i] - logits[index]);
  return { index, probability: 1 / sum };
}
