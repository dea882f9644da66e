/** Returns a standard normal sample, by the Box-Muller transform. */
export const sampleGaussian = (random: () => number): number =>
  Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
