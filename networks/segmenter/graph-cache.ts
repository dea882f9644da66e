import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { InferenceSession } from 'onnxruntime-node';
import { getCachePath } from '../../core/runtime/cache.js';
import { hasValidChecksum, writeWithChecksum } from '../../core/io/checksum.js';
import type { OnnxGraphBuilder } from '../onnx/graph.js';
import { createInferenceSession, type ExecutionProvider } from '../onnx/runtime.js';

/** The modules whose code determines a graph's contents. Their hash is part of the cache key. */
const GRAPH_SOURCES = ['./dinov2.js', '../onnx/graph.js', '../checkpoints/safetensors.js', '../checkpoints/tensors.js'];

/** Opens the cached ONNX graph `name`. Calls `buildGraph` first if the file is missing or fails its checksum. */
export async function openCachedSession(
  name: string,
  provider: ExecutionProvider,
  buildGraph: () => Promise<OnnxGraphBuilder>,
  threadCount?: number,
): Promise<InferenceSession> {
  const hash = createHash('sha256');
  for (const source of GRAPH_SOURCES) hash.update(await readFile(new URL(source, import.meta.url)));
  const path = getCachePath('graphs', `${name}-${hash.digest('hex').slice(0, 16)}.onnx`);
  if (!(await hasValidChecksum(path))) await writeWithChecksum(path, (await buildGraph()).encode());
  return createInferenceSession(path, provider, threadCount);
}
