/** A back-reference of 3 bytes yields at most 264. */
const MAX_EXPANSION = 88;

/** Decompresses an LZF stream, which must yield exactly `outputLength` bytes. */
export function decompressLzf(input: Uint8Array, outputLength: number): Buffer {
  const createError = () => new Error(`its LZF data does not decompress to the declared ${outputLength} bytes`);
  if (outputLength > MAX_EXPANSION * input.length) throw createError();
  const output = Buffer.alloc(outputLength);
  let written = 0;
  for (let offset = 0; offset < input.length;) {
    const control = input[offset++];
    if (control < 32) {
      const literalEnd = offset + control + 1;
      if (literalEnd > input.length || written + control >= outputLength) throw createError();
      while (offset < literalEnd) output[written++] = input[offset++];
      continue;
    }
    const length = 2 + (control >> 5) + (control >> 5 === 7 ? input[offset++] : 0);
    const distance = 1 + ((control & 31) << 8) + input[offset++];
    if (offset > input.length || distance > written || written + length > outputLength) throw createError();
    for (const end = written + length; written < end; written++) output[written] = output[written - distance];
  }
  if (written < outputLength) throw createError();
  return output;
}
