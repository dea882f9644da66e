import { join } from 'node:path';
import envPaths from 'env-paths';

/**
 * Returns a path in the user's cache directory, which holds reproducible data such as models and the software driver.
 */
export function getCachePath(...parts: string[]): string {
  return join(envPaths('semfuse', { suffix: '' }).cache, ...parts);
}
