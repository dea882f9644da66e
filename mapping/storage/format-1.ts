// Format 1 stored four words per surfel: a class id in the high 16 bits, and its log-odds against unlisted classes in
// the low 16.
import { PROBABILITY_STEPS, quantizeWeight } from '../labels/label-distribution.js';

const STEPS_PER_NAT = 256;
/** A confident view added 6 nats in format 1, and a typical view has weight 0.3 in format 2. */
const WEIGHT_PER_NAT = 0.05;

/**
 * Converts a chunk's labels to the current layout, preserving each surfel's most probable class and its probability.
 */
export function migrateFormat1Labels(bytes: Uint8Array, classCount: number): Uint8Array {
  const words = new Uint32Array(new Uint8Array(bytes).buffer);
  const getLogOdds = (word: number) => (word & 0xffff) / STEPS_PER_NAT;
  for (let offset = 0; offset < words.length; offset += 4) {
    const entries = [words[offset], words[offset + 1], words[offset + 2], words[offset + 3]].sort(
      (a, b) => getLogOdds(b) - getLogOdds(a),
    );
    const total = entries.reduce((sum, word) => sum + Math.expm1(getLogOdds(word)), classCount);
    for (let rank = 0; rank < 3; rank++) {
      const [word, nats] = [entries[rank], getLogOdds(entries[rank])];
      words[offset + rank] =
        nats && (word & 0xffff0000) | Math.ceil((PROBABILITY_STEPS * Math.exp(nats)) / total - 1e-9);
    }
    words[offset + 3] = quantizeWeight(WEIGHT_PER_NAT * getLogOdds(entries[0]));
  }
  return new Uint8Array(words.buffer);
}
