import { availableParallelism } from 'node:os';
import { InferenceSession, listSupportedBackends, type SessionOptions } from './onnxruntime.js';
import type { DeviceChoice } from '../../core/runtime/device-choice.js';
import { isUserError, getErrorMessage, UserError } from '../../core/runtime/errors.js';
import { findMissingCudaLibraries } from './cuda.js';
import type { OnnxGraphBuilder } from './graph.js';

export type ExecutionProvider = 'cuda' | 'webgpu' | 'cpu';

export interface DeviceRequest {
  readonly device: DeviceChoice;
  /**
   * Whether the WebGPU adapter is a hardware GPU. WebGPU is tried only if so, because ONNX Runtime would silently use a
   * software adapter, which is much slower than the CPU provider. CUDA does not need Vulkan, so it is tried unless
   * `device` is `cpu`.
   */
  readonly hasGpu?: boolean;
}

const GPU_PROVIDERS = [
  { provider: 'cuda', name: 'CUDA' },
  { provider: 'webgpu', name: 'WebGPU' },
] as const;

const WEBGPU_UNSUPPORTED_REASON = listSupportedBackends().some(({ name }) => name === 'webgpu')
  ? undefined
  : `ONNX Runtime has no WebGPU provider for ${process.arch}`;

/** Half the cores, leaving the rest for mapping, and at most 4, above which these small networks barely scale. */
const DEFAULT_CPU_THREADS = Math.min(4, Math.max(1, Math.floor(availableParallelism() / 2)));

/** Creates a session from a graph or an ONNX file path. The session's `run` blocks the calling thread. */
export function createInferenceSession(
  model: OnnxGraphBuilder | string,
  provider: ExecutionProvider,
  threadCount = DEFAULT_CPU_THREADS,
  overrides: SessionOptions = {},
) {
  const options: SessionOptions = {
    executionProviders: [provider],
    intraOpNumThreads: threadCount,
    // Log only fatal errors, since other failures are also thrown.
    logSeverityLevel: 4,
    // Provider options have no effect here: the binding creates the provider before it reads `extra`.
    extra: { session: { intra_op: { allow_spinning: '0' } } },
    ...overrides,
  };
  return typeof model === 'string'
    ? InferenceSession.create(model, options)
    : InferenceSession.create(model.encode(), options);
}

/** Returns an ONNX Runtime error's message without the leading C++ file name and signature. */
export const getOnnxErrorCause = (error: unknown): string =>
  getErrorMessage(error)
    .split('\n')[0]
    .replace(/^.*(was false\.|FAIL :|failed:) ?/, '');

/**
 * Calls `open` with each allowed provider (CUDA, WebGPU, CPU, in that order) until one succeeds. `open` should run one
 * inference, because some providers fail only then.
 */
export async function runWithBestProvider<Result>(
  { device, hasGpu }: DeviceRequest,
  open: (provider: ExecutionProvider) => Promise<Result>,
): Promise<{ result: Result; description: string }> {
  const webGpuUnavailableReason = hasGpu ? WEBGPU_UNSUPPORTED_REASON : 'WebGPU found no GPU with a Vulkan driver';
  const failures: string[] = [];
  const formatReasons = (reasons: string[]) => (reasons.length > 0 ? `, because ${reasons.join(' and ')}` : '');
  for (const { provider, name } of device === 'cpu' ? [] : GPU_PROVIDERS) {
    const missingLibraries = provider === 'cuda' ? findMissingCudaLibraries() : [];
    if (!missingLibraries || (provider === 'webgpu' && webGpuUnavailableReason)) continue;
    try {
      if (missingLibraries.length > 0) throw new Error(`it cannot find ${missingLibraries.join(', ')}`);
      return { result: await open(provider), description: `the GPU, through ${name}${formatReasons(failures)}` };
    } catch (error) {
      if (isUserError(error)) throw error;
      failures.push(`${name} failed (${getOnnxErrorCause(error)})`);
    }
  }
  const reasonText = formatReasons(
    webGpuUnavailableReason && device !== 'cpu' ? [webGpuUnavailableReason, ...failures] : failures,
  );
  if (device === 'gpu') throw new UserError(`the network cannot run on a GPU${reasonText}. Use --device auto.`);
  return { result: await open('cpu'), description: `the CPU${reasonText || ', as requested'}` };
}
