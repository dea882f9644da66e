// The only module that loads onnxruntime-node. Its install script downloads the CUDA provider, and where that fails
// npm removes the whole package, which is then installed into the cache without the script.
import './no-telemetry.js';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import type * as OnnxRuntime from 'onnxruntime-node';
import { getCachedPackageDirectory, installPackageIntoCache } from '../../core/runtime/cached-package.js';

const require = createRequire(import.meta.url);

function locatePackage(): string {
  try {
    return dirname(require.resolve('onnxruntime-node/package.json'));
  } catch {
    installPackageIntoCache('onnxruntime-node');
    return getCachedPackageDirectory('onnxruntime-node');
  }
}

export const ONNX_RUNTIME_DIRECTORY = locatePackage();

export const { env, InferenceSession, listSupportedBackends, Tensor } = require(
  ONNX_RUNTIME_DIRECTORY,
) as typeof OnnxRuntime;
export type InferenceSession = OnnxRuntime.InferenceSession;
export type SessionOptions = OnnxRuntime.InferenceSession.SessionOptions;
export type Tensor = OnnxRuntime.Tensor;
