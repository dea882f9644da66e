import { hasPrivateDriver, prepareDriverEnvironment, usesPrivateDriver } from '../compute/gpu/software-driver.js';

/**
 * If WebGPU has no adapter and the software driver is cached, re-executes this process with the driver's environment,
 * since `LD_LIBRARY_PATH` is read only at startup. Call this before the command has any side effect.
 */
export async function restartWithCachedDriver(): Promise<void> {
  if (!hasPrivateDriver() || usesPrivateDriver()) return;
  const { requestAdapter } = await import('../compute/gpu/adapter.js');
  if (await requestAdapter('auto')) return;
  const env = { ...process.env, ...(await prepareDriverEnvironment(console.error)) };
  process.execve!(process.execPath, [process.execPath, ...process.execArgv, ...process.argv.slice(1)], env);
}
