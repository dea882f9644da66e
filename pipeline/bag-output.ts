import { existsSync, realpathSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { UserError } from '../core/runtime/errors.js';

/**
 * Throws if writing `bagPath` would replace or delete `sourcePath`, which would lose every topic that is not converted.
 */
export function assertBagIsNotSource(sourcePath: string | undefined, bagPath: string): void {
  if (sourcePath === undefined || !existsSync(sourcePath)) return;
  if (realpathSync(sourcePath).startsWith(`${resolve(bagPath)}.`) && sourcePath.includes('.partial'))
    throw new UserError(
      `input ${sourcePath} is a temporary directory of output ${bagPath} and would be deleted; choose another output path`,
    );
  if (!existsSync(bagPath)) return;
  const [sourcePrefix, bagPrefix] = [sourcePath, bagPath].map((path) => realpathSync(path) + sep);
  // Either path may be an .mcap file inside the other, which is then a bag directory.
  if (sourcePrefix.startsWith(bagPrefix) || (bagPrefix.startsWith(sourcePrefix) && bagPrefix.endsWith(`.mcap${sep}`))) {
    throw new UserError(`output ${bagPath} is the source and would be replaced; choose another output path`);
  }
}
