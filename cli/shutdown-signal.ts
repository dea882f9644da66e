import type { ShutdownRequest } from '../nodes/graphs/context.js';

const SHUTDOWN_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/**
 * Signals within this interval count as one, since a Ctrl-C can arrive from both the terminal and npm or a launch file.
 */
const SIGNAL_DEBOUNCE_MS = 1000;

/**
 * Installs signal handlers. The first signal requests a graceful shutdown; a later one exits immediately with status
 * 130.
 */
export function installShutdownHandlers(): ShutdownRequest {
  const controller = new AbortController();
  let requestedMs: number | undefined;
  const requestShutdown = (): void => {
    requestedMs ??= performance.now();
    if (performance.now() - requestedMs > SIGNAL_DEBOUNCE_MS) process.exit(130);
    controller.abort();
  };
  for (const signal of SHUTDOWN_SIGNALS) process.on(signal, requestShutdown);
  // A closed terminal or pipe must not terminate the process before the map is saved.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  const { signal } = controller;
  return { signal, requested: new Promise((resolve) => signal.addEventListener('abort', () => resolve())) };
}
