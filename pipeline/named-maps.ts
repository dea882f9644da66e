import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { UserError } from '../core/runtime/errors.js';
import type { StoredMap } from '../mapping/storage/map-file.js';
import { formatTimestampName } from './run-output.js';
import { readSavedMap } from './saved-maps.js';
import type { MappingSession } from './session.js';

const EXTENSION = '.semfuse';
/** Excludes separators and a leading dot, to prevent path traversal. */
const NAME_PATTERN = /^\w[\w.-]{0,199}$/;

/**
 * A directory in which a session saves and loads maps by name. Call `saveMap` and `backUpMap` through `session.jobs`.
 */
export class NamedMaps {
  constructor(
    private readonly session: MappingSession,
    private readonly directoryPath: string,
  ) {}

  /** Writes the current map as `name`, and returns the file's path. */
  async saveMap(name: string, overwrite: boolean): Promise<string> {
    const path = this.#getPath(name);
    if (this.session.getStatistics().keyframeCount === 0) throw new UserError('nothing is mapped yet');
    if (!overwrite && existsSync(path))
      throw new UserError(`${path} exists; choose another name, or start with --overwrite`);
    await mkdir(this.directoryPath, { recursive: true });
    await this.session.writeMapFile(path);
    return path;
  }

  /**
   * Saves the current map under a timestamped name before it is replaced. Returns its path, or undefined if the map is
   * empty or the session only localizes.
   */
  async backUpMap(): Promise<string | undefined> {
    if (this.session.settings.localise || this.session.getStatistics().keyframeCount === 0) return undefined;
    const baseName = `replaced_${formatTimestampName()}`;
    let name = baseName;
    for (let suffix = 2; existsSync(this.#getPath(name)); suffix++) name = `${baseName}_${suffix}`;
    return this.saveMap(name, false);
  }

  async readMap(name: string): Promise<{ path: string; map: StoredMap }> {
    const path = this.#getPath(name);
    if (!existsSync(path)) throw new UserError(`there is no map ${path}`);
    return { path, map: await readSavedMap(path, this.session.labelSet) };
  }

  #getPath(name: string): string {
    if (!NAME_PATTERN.test(name))
      throw new UserError(`${JSON.stringify(name)} is not a map's name: use letters, digits, _, - and .`);
    return join(this.directoryPath, name.endsWith(EXTENSION) ? name : name + EXTENSION);
  }
}
