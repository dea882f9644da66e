// Mutations of text, bytes and structured values. All are deterministic given `random`.

const BOUNDARY_INTEGERS = [
  0,
  1,
  2,
  3,
  255,
  256,
  8191,
  65535,
  65536,
  1e6,
  3e7,
  2 ** 30 - 1,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32 - 1,
];
const BOUNDARY_NUMBERS = [...BOUNDARY_INTEGERS, -1, 0.5, 1e-30, 1e30, 1e300, 2 ** 53, NaN, Infinity, -Infinity];
const SPECIAL_TOKENS = [
  ...' \t\n\r\0"#,;:-.*&[{\\é\uFEFF',
  '',
  '__proto__',
  'toString',
  '${',
  '..',
  '&a [*a]',
  '<<: 1',
  '!!binary',
];
const REPEAT_COUNTS = [2, 100, 5000, 50_000];
const MAX_BYTES = 500_000;

export const pickRandom = (random, items) => items[Math.floor(random() * items.length)];
const getRandomIndex = (random, count) => Math.floor(random() * count);
const spliceBytes = (bytes, byteOffset, length, insert = '') =>
  Buffer.concat([bytes.subarray(0, byteOffset), Buffer.from(insert), bytes.subarray(byteOffset + length)]);

/** Returns the byte offset of a random nonzero little-endian uint32 below 65536, which is likely a length or count. */
function findLengthFieldOffset(random, bytes) {
  const offsets = [];
  for (let byteOffset = 0; byteOffset + 4 <= bytes.length; byteOffset++)
    if (bytes[byteOffset] && !bytes[byteOffset + 2] && !bytes[byteOffset + 3]) offsets.push(byteOffset);
  return pickRandom(random, offsets) ?? 0;
}

const overwriteBytes = (bytes, byteOffset, { buffer }) => spliceBytes(bytes, byteOffset, buffer.byteLength, buffer);

const GENERIC_MUTATIONS = [
  (random, bytes) => bytes.subarray(0, getRandomIndex(random, bytes.length)),
  (random, bytes) => spliceBytes(bytes, getRandomIndex(random, bytes.length), 1, [getRandomIndex(random, 256)]),
  (random, bytes) => spliceBytes(bytes, getRandomIndex(random, bytes.length), 1 + getRandomIndex(random, 16)),
  (random, bytes) => {
    const byteOffset = getRandomIndex(random, bytes.length);
    const run = bytes.subarray(byteOffset, byteOffset + 1 + getRandomIndex(random, pickRandom(random, [2, 40])));
    return spliceBytes(
      bytes,
      byteOffset,
      0,
      Buffer.alloc(Math.min(run.length * pickRandom(random, REPEAT_COUNTS), MAX_BYTES), run),
    );
  },
];
const BINARY_MUTATIONS = [
  ...GENERIC_MUTATIONS,
  ...Array(4).fill((random, bytes) =>
    overwriteBytes(bytes, findLengthFieldOffset(random, bytes), Uint32Array.of(pickRandom(random, BOUNDARY_INTEGERS))),
  ),
  (random, bytes) => {
    const ArrayType = pickRandom(random, [Uint16Array, Float32Array, Float64Array]);
    return overwriteBytes(
      bytes,
      getRandomIndex(random, bytes.length),
      ArrayType.of(pickRandom(random, BOUNDARY_NUMBERS)),
    );
  },
];

const createReplaceMutation = (pattern, replacement) => (random, bytes) => {
  const match = pickRandom(random, [...bytes.toString('latin1').matchAll(pattern)]);
  return match ? spliceBytes(bytes, match.index, match[0].length, replacement(random, match[0])) : bytes;
};
const repeatText = (random, text) =>
  ''.padEnd(Math.min(text.length * pickRandom(random, REPEAT_COUNTS), MAX_BYTES), text);
const TEXT_MUTATIONS = [
  ...GENERIC_MUTATIONS,
  createReplaceMutation(/-?\d[\d.]*/g, (random) => `${pickRandom(random, BOUNDARY_NUMBERS)}`),
  createReplaceMutation(/[\w.]+/g, (random) => pickRandom(random, SPECIAL_TOKENS)),
  createReplaceMutation(/[\w.]+|\s/g, (random, token) =>
    repeatText(random, pickRandom(random, [token, ...SPECIAL_TOKENS])),
  ),
  createReplaceMutation(/^.*\n/gm, (random, line) => pickRandom(random, ['', repeatText(random, line)])),
];

const isContainer = (value) => typeof value === 'object' && value !== null && !(value instanceof Uint8Array);
const listPropertySlots = (value) =>
  Object.keys(value).flatMap((key) => [
    [value, key],
    ...(isContainer(value[key]) ? listPropertySlots(value[key]) : []),
  ]);

function mutateValue(random, value) {
  if (typeof value === 'number' && random() < 0.8) return pickRandom(random, BOUNDARY_NUMBERS);
  if (typeof value === 'string' && random() < 0.5) return pickRandom(random, SPECIAL_TOKENS);
  if (value instanceof Uint8Array && random() < 0.8) return mutateBytes(random, Buffer.from(value));
  if (Array.isArray(value) && random() < 0.5) return Array(pickRandom(random, [0, 2, 100])).fill(value[0]);
  const nested = Array.from({ length: 200 }).reduce((inner) => [inner], value);
  return pickRandom(random, [null, undefined, true, -1, 'x', [], {}, { toString: null }, [value, value], nested]);
}

function mutateBytes(random, bytes, mutations = BINARY_MUTATIONS) {
  for (let count = pickRandom(random, [1, 1, 1, 2, 3]); count > 0; count--)
    bytes = pickRandom(random, mutations)(random, bytes);
  return bytes;
}

/**
 * Encodes a sample: a string, bytes, or `{ value, encode }`. The last form allows mutating `value` before checksums and
 * compression are applied.
 */
export const encodeSample = async (sample) => Buffer.from(sample.encode ? await sample.encode(sample.value) : sample);

export async function mutateSample(random, sample) {
  if (sample.encode && random() < 0.6) {
    const value = structuredClone(sample.value);
    const [parent, key] = pickRandom(random, listPropertySlots(value));
    try {
      parent[key] = mutateValue(random, parent[key]);
      return await encodeSample({ ...sample, value });
    } catch {
      // The format cannot encode the mutated value, so mutate the bytes instead.
    }
  }
  const bytes = await encodeSample(sample);
  const isText = !bytes.includes(0) || (random() < 0.5 && /^[\x93 -~]{3}/.test(bytes.toString('latin1', 0, 3)));
  return mutateBytes(random, bytes, isText ? TEXT_MUTATIONS : BINARY_MUTATIONS);
}
