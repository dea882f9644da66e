// Dawn writes to file descriptor 2 from native code, and its Node binding has no logging callback.
import { closeSync, readFileSync, writeSync } from 'node:fs';

const STDERR = 2;

/** `openDevice` reports a missing adapter itself, with the remedy. Each warning may have indented trace lines. */
const HARMLESS_WARNINGS = [
  /^Warning: maxDynamic\w+ artificially reduced .*\n/gm,
  /^Warning: Couldn't load Vulkan: .*No such file or directory\n(?: +at .*\n)*\n?/gm,
  /^Warning: vkCreateInstance(?:: Found no drivers!| failed with VK_ERROR_INCOMPATIBLE_DRIVER)\n(?: +at .*\n)*\n?/gm,
];

/** Undefined where this Node has no `node:ffi`, or its permission model denies it. */
function loadLibc() {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- It is only restored, not called.
  const { emitWarning } = process;
  // The module's ExperimentalWarning would replace the warnings that are removed.
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule('node:ffi').dlopen('libc.so.6', {
      dup: { arguments: ['int32'], return: 'int32' },
      dup2: { arguments: ['int32', 'int32'], return: 'int32' },
      memfd_create: { arguments: ['string', 'uint32'], return: 'int32' },
    });
  } catch {
    return undefined;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** Captures standard error while the synchronous part of `work` runs, and forwards all but Dawn's harmless warnings. */
export function filterDawnWarnings<Result>(work: () => Result): Result {
  using libc = loadLibc();
  if (!libc) return work();
  const { dup, dup2, memfd_create } = libc.functions;
  using cleanup = new DisposableStack();
  const original = cleanup.adopt(dup(STDERR), closeSync);
  const capture = cleanup.adopt(memfd_create('stderr', 0), closeSync);
  cleanup.defer(() => {
    dup2(original, STDERR);
    const captured = readFileSync(`/proc/self/fd/${capture}`, 'utf8');
    const remainder = HARMLESS_WARNINGS.reduce((text, pattern) => text.replace(pattern, ''), captured);
    if (remainder) writeSync(STDERR, remainder);
  });
  dup2(capture, STDERR);
  return work();
}
