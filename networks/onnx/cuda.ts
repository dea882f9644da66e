import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { ONNX_RUNTIME_DIRECTORY } from './onnxruntime.js';

/**
 * Missing until ONNX Runtime's install script has run. An installation of semfuse 0.2.0 may have an empty file here.
 */
const PROVIDER_PATH = join(
  ONNX_RUNTIME_DIRECTORY,
  `bin/napi-v6/${process.platform}/${process.arch}/libonnxruntime_providers_cuda.so`,
);

/** The installer's flag is `cuda12`, but the provider that it downloads requires CUDA 13 since ONNX Runtime 1.27. */
export const CUDA_INSTALL_COMMAND = `node "${join(ONNX_RUNTIME_DIRECTORY, 'script/install.js')}" --onnxruntime-node-install=cuda12`;

/**
 * Returns the shared libraries that ONNX Runtime's CUDA provider cannot resolve, or undefined if the provider is not
 * installed. ONNX Runtime's error message does not list them.
 */
export function findMissingCudaLibraries(providerPath = PROVIDER_PATH): string[] | undefined {
  if (!statSync(providerPath, { throwIfNoEntry: false })?.size) return undefined;
  const listing = String(spawnSync('ldd', [providerPath]).stdout);
  return [...listing.matchAll(/(\S+) => not found/g)].map(([, name]) => name);
}
