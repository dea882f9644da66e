import type { Reporter } from '../core/runtime/reporter.js';
import type { GraphContext } from '../nodes/graphs/context.js';
import { runWithPauseKey } from './keyboard.js';
import { installShutdownHandlers } from './shutdown-signal.js';
import { ensureWebGpu } from './webgpu.js';

/** Returns a `GraphContext` that is backed by this process's signals and terminal. */
export const createGraphContext = (reporter: Reporter): GraphContext => ({
  reporter,
  prepareWebGpu: ensureWebGpu,
  watchForShutdown: installShutdownHandlers,
  controlPlayer: (player, playback) => runWithPauseKey(player, reporter, playback),
});
