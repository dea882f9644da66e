import { stat } from 'node:fs/promises';
import { UserError } from '../../core/runtime/errors.js';
import { SILENT_REPORTER, type Reporter } from '../../core/runtime/reporter.js';
import { parseSettings } from '../../core/runtime/settings.js';
import { resolveInsideRoot } from './path-sandbox.js';
import {
  addPathsToError,
  SCORE_OPTIONS,
  type ScenePaths,
  type ScoreKind,
  type ParsedScoreOptions,
  type FileScoreRequest,
} from './request.js';
import type { ScoreResults } from './score-results.js';

type Scorer<Kind extends ScoreKind> = (
  paths: ScenePaths,
  options: ParsedScoreOptions<Kind>,
  reporter: Reporter,
) => Promise<ScoreResults[Kind]>;

/** Imported lazily, so that scoring a trajectory does not load the spatial metrics. */
const SCORERS: { [Kind in ScoreKind]: () => Promise<Scorer<Kind>> } = {
  trajectory: async () => (await import('./trajectories.js')).scoreTrajectoryFiles,
  surface: async () => (await import('./scene-files.js')).scoreSurfaceFiles,
  labels: async () => (await import('./scene-files.js')).scoreLabelFiles,
  instances: async () => (await import('./scene-files.js')).scoreInstanceFiles,
};

/** Scores the files of `request`, from any mapper. Rejects with a `UserError` if they cannot be compared. */
export async function scoreFiles<Kind extends ScoreKind>(
  request: FileScoreRequest<Kind>,
  reporter: Reporter = SILENT_REPORTER,
): Promise<ScoreResults[Kind]> {
  const { kind, options = {} } = request;
  if (!Object.hasOwn(SCORERS, kind))
    throw new UserError(`the kind of score is one of ${Object.keys(SCORERS).join(', ')}`);
  const unknownKey = Object.keys(options).find((key) => !Object.hasOwn(SCORE_OPTIONS[kind].shape, key));
  if (unknownKey !== undefined) throw new UserError(`a score of ${kind} has no option ${JSON.stringify(unknownKey)}`);
  const parsedOptions = parseSettings(SCORE_OPTIONS[kind], options, (key) => key) as ParsedScoreOptions<Kind>;
  const [reference, estimate] = [await resolveInsideRoot(request.reference), await resolveInsideRoot(request.estimate)];
  for (const path of [reference, estimate]) {
    await stat(path).catch((error: NodeJS.ErrnoException) => {
      throw new UserError(error.code === 'ENOENT' ? `${path} does not exist` : `cannot read ${path}: ${error.message}`);
    });
  }
  const scorePaths = await SCORERS[kind]();
  return scorePaths({ reference, estimate }, parsedOptions, reporter).catch((error: unknown) => {
    throw addPathsToError({ reference, estimate }, error);
  });
}
