// The layout of a run directory (docs/formats.md). `score` imports this module, so its imports must load quickly.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { getCompletedStagingPath } from '../core/io/atomic-file.js';
import { UserError } from '../core/runtime/errors.js';
import { CLASSES_FILE } from '../core/io/label-set-file.js';
import { OFFLINE_METHODS } from '../offline/settings.js';

/** The entries that `run` writes. `summary` is written last, so it marks a finished run. */
export const RUN_FILES = {
  summary: 'run.json',
  trajectory: 'trajectory.tum',
  map: 'map.semfuse',
  cloud: 'map.ply',
  preview: 'map.png',
  classes: CLASSES_FILE,
  unmergedSubmaps: 'unjoined-pieces',
} as const;

/** The files that offline labeling writes. `summary` marks a finished result. */
export const LABEL_FILES = {
  summary: 'labels.json',
  cloud: RUN_FILES.cloud,
  preview: RUN_FILES.preview,
  classes: RUN_FILES.classes,
} as const;

const LABEL_IMAGES_DIRECTORY = 'stills';
const LABEL_IMAGE_NAME = /^\d{4,}\.png$/;
const NAMED_MAPS_DIRECTORY = 'maps';
const STAGING_DIRECTORY = 'unfinished-run';
const BASE_CHECKSUM_FILE = 'base-map.sha256';

/** The paths in the output directory of `run` or `label`. It only reads the file system; `RunOutput` writes. */
export class RunDirectory {
  constructor(readonly path: string) {}

  get summaryPath(): string {
    return join(this.path, RUN_FILES.summary);
  }

  get trajectoryPath(): string {
    return join(this.path, RUN_FILES.trajectory);
  }

  get mapPath(): string {
    return join(this.path, RUN_FILES.map);
  }

  get cloudPath(): string {
    return join(this.path, RUN_FILES.cloud);
  }

  get previewPath(): string {
    return join(this.path, RUN_FILES.preview);
  }

  get labelSummaryPath(): string {
    return join(this.path, LABEL_FILES.summary);
  }

  /** The directory of label images that a run over single frames writes. */
  get labelImagesPath(): string {
    return join(this.path, LABEL_IMAGES_DIRECTORY);
  }

  /** The default directory of the `save_map` and `load_map` services. */
  get namedMapsPath(): string {
    return join(this.path, NAMED_MAPS_DIRECTORY);
  }

  get unmergedSubmapsPath(): string {
    return join(this.path, RUN_FILES.unmergedSubmaps);
  }

  /**
   * The staging directory, which holds a new run's files until they are complete if this directory has an earlier run.
   */
  get staging(): RunDirectory {
    return new RunDirectory(join(this.path, STAGING_DIRECTORY));
  }

  /** Holds the checksum of this directory's map file, if the checkpoint in `staging` continues that map. */
  get baseChecksumPath(): string {
    return join(this.staging.path, BASE_CHECKSUM_FILE);
  }

  /** Whether the directory has a run summary, which is written last. */
  get isFinished(): boolean {
    return existsSync(this.summaryPath);
  }

  get hasMap(): boolean {
    return existsSync(this.mapPath);
  }

  /** `submapNumber` is 1-based. */
  getUnmergedSubmapDirectory(submapNumber: number): RunDirectory {
    return new RunDirectory(join(this.unmergedSubmapsPath, String(submapNumber)));
  }

  /** The output directory of `run --then METHOD` and of the labeler node. */
  getOfflineLabelsDirectory(method: string): RunDirectory {
    return new RunDirectory(join(this.path, method));
  }

  getLabelImagePath(imageNumber: number): string {
    return join(this.labelImagesPath, `${String(imageNumber).padStart(4, '0')}.png`);
  }

  /**
   * Returns the relative paths that a new run replaces, in deletion order. They include the offline labels of the
   * current map, which would otherwise be attributed to the next map, unless `isMapUnchanged`.
   */
  listResultEntries(isMapUnchanged = false): string[] {
    const offlineLabels = OFFLINE_METHODS.filter(
      (method) => !isMapUnchanged && this.hasMap && existsSync(this.getOfflineLabelsDirectory(method).labelSummaryPath),
    ).flatMap((method) =>
      // labels.json is deleted last, so that the other files are still listed after a crash.
      Object.values(LABEL_FILES)
        .reverse()
        .map((name) => join(method, name)),
    );
    const labelImages = (existsSync(this.labelImagesPath) ? readdirSync(this.labelImagesPath) : [])
      .filter((name) => LABEL_IMAGE_NAME.test(name) || name === CLASSES_FILE)
      .map((name) => join(LABEL_IMAGES_DIRECTORY, name));
    return [RUN_FILES.summary, LABEL_FILES.summary, ...offlineLabels, ...labelImages, ...Object.values(RUN_FILES)];
  }

  /** Returns the path of the first existing result or checkpoint of an earlier run. */
  findEarlierResult(): string | undefined {
    const resultPaths = this.listResultEntries().map((name) => join(this.path, name));
    return [...resultPaths, this.staging.mapPath, getCompletedStagingPath(this.staging.path)].find((path) =>
      existsSync(path),
    );
  }
}

/** Whether `path` names one of the result files of a finished run. */
export function isRunResultPath(path: string): boolean {
  const directory = new RunDirectory(dirname(path));
  return directory.hasMap && directory.isFinished && directory.listResultEntries().includes(basename(path));
}

/** Returns `path` if it is a file, or the map file in the run directory `path`. Throws if there is none. */
export function resolveMapPath(path: string): string {
  if (!existsSync(path)) throw new UserError(`${path} does not exist; expected a .semfuse map or a run directory`);
  if (!statSync(path).isDirectory()) return path;
  const directory = new RunDirectory(path);
  if (directory.hasMap) return directory.mapPath;
  const { staging } = directory;
  const hint = staging.hasMap ? `; the checkpoint of an unfinished run is ${staging.mapPath}` : '';
  throw new UserError(`${directory.mapPath} does not exist, so ${path} is not a run directory with a map${hint}`);
}
