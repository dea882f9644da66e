import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isBagFile, isBagDirectory } from '../../bags/rosbag/files.js';
import { UserError } from '../../core/runtime/errors.js';
import { PackedTrajectory } from '../../core/geometry/packed-trajectory.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { readTrajectoryFile, type TrajectoryFile } from '../../core/io/trajectory-file.js';
import { RUN_FILES } from '../../pipeline/run-directory.js';
import { toSeconds, inferUnixStampUnit } from '../metrics/clocks.js';
import type { InputRole } from '../metrics/label-ids.js';
import { aggregateTrajectoryScores, accumulateTrajectoryErrors } from '../metrics/trajectory-metrics.js';
import type { ScenePaths, ParsedScoreOptions } from './request.js';
import type { ScoreResults } from './score-results.js';

/** The trajectory files of a run directory and of a TUM RGB-D directory. */
const TRAJECTORY_FILE_NAMES = [RUN_FILES.trajectory, 'groundtruth.txt'];

async function readAllPoses(
  path: string,
  role: InputRole,
  reporter: Reporter,
  topic?: string,
): Promise<TrajectoryFile> {
  const names = await readdir(path).catch(() => undefined);
  const fileName = TRAJECTORY_FILE_NAMES.find((name) => names?.includes(name));
  if (names ? isBagDirectory(names) && (topic || !fileName) : isBagFile(path)) {
    const { readBagPoses } = await import('./bag-poses.js');
    return { trajectory: PackedTrajectory.from(await readBagPoses(path, role, topic, reporter)) };
  }
  if (topic) throw new UserError(`${path} is not a bag, so it has no topic ${topic}`);
  if (fileName || !(names || /\.sens$/i.test(path)))
    return readTrajectoryFile(fileName ? join(path, fileName) : path, reporter);
  const source = await (await import('./recordings.js')).openScoredRecording(path, reporter);
  source.close();
  return { trajectory: PackedTrajectory.from(source.poses) };
}

/**
 * Reads the poses of a text file, a bag, a run directory or a recording. Removes duplicate poses, which would add
 * zero-error segments to the RPE. Throws if over a quarter of the poses share a stamp, as rounded stamps pair the wrong
 * poses.
 */
export async function readScoredTrajectory(
  path: string,
  role: InputRole,
  reporter: Reporter,
  topic?: string,
): Promise<TrajectoryFile> {
  const file = await readAllPoses(path, role, reporter, topic);
  const { trajectory } = file;
  const uniqueIndices = new Uint32Array(trajectory.length);
  let [uniqueCount, conflictCount] = [0, 0];
  trajectory.stampsS.forEach((stampS, index, stampsS) => {
    if (index > 0 && stampS === stampsS[index - 1]) {
      if (isDeepStrictEqual(trajectory.getPose(index), trajectory.getPose(index - 1))) return;
      conflictCount++;
    }
    uniqueIndices[uniqueCount++] = index;
  });
  if (4 * conflictCount > uniqueCount) {
    throw new UserError(
      `${path}: ${conflictCount} of ${uniqueCount} poses share a stamp with a different pose. Were the stamps rounded?`,
    );
  }
  if (uniqueCount === trajectory.length) return file;
  reporter.warn(`${path}: skipped ${trajectory.length - uniqueCount} duplicate poses`);
  return { ...file, trajectory: trajectory.select(uniqueIndices.subarray(0, uniqueCount)) };
}

export async function scoreTrajectoryFiles(
  paths: ScenePaths,
  options: ParsedScoreOptions<'trajectory'>,
  reporter: Reporter,
): Promise<ScoreResults['trajectory']> {
  const reference = await readScoredTrajectory(paths.reference, 'reference', reporter, options.referenceTopic);
  const estimate = await readScoredTrajectory(paths.estimate, 'estimate', reporter, options.estimateTopic);
  const pairsByRow = reference.unstampedRowCount !== undefined;
  if (reference.unstampedRowCount !== estimate.unstampedRowCount) {
    const [referenceContent, estimateContent] = [reference, estimate].map(({ unstampedRowCount }) =>
      unstampedRowCount ? `${unstampedRowCount} rows` : 'timestamps',
    );
    throw new UserError(
      `poses without timestamps are paired by row index, but the reference has ${referenceContent} and the estimate ${estimateContent}`,
    );
  }
  if (pairsByRow && options.deltaUnit === 's')
    throw new UserError('the poses have no timestamps, so --delta-unit cannot be s');

  // If both files' stamps are Unix times in the same unit, that unit is the default.
  const [referenceUnit, estimateUnit] = [reference, estimate].map(({ trajectory }) =>
    inferUnixStampUnit(trajectory.stampsS[0]),
  );
  const defaultUnit = (referenceUnit === estimateUnit && referenceUnit) || 's';
  const groundTruth = reference.trajectory.mapStamps((stamp) => toSeconds(stamp, options.referenceUnit ?? defaultUnit));
  const poses = estimate.trajectory.mapStamps(
    (stamp) => toSeconds(stamp, options.estimateUnit ?? defaultUnit) + options.timeOffset,
  );
  const accumulator = accumulateTrajectoryErrors(groundTruth, poses, { ...options, maxGapS: options.maxGap });

  const maxPairCount = Math.min(groundTruth.length, poses.length);
  if (2 * accumulator.stampsS.length < maxPairCount) {
    reporter.warn(
      `only ${accumulator.stampsS.length} of ${maxPairCount} poses pair up within ${options.maxGap} s; see --max-gap and --time-offset`,
    );
  }
  if (accumulator.relative.translationM.length === 0)
    reporter.warn(
      `the trajectory is shorter than --delta (${options.delta} ${options.deltaUnit}), so it has no relative pose error`,
    );
  const accumulators = [
    pairsByRow ? { ...accumulator, method: accumulator.method.replace(/^[^;]*/, 'row for row') } : accumulator,
  ];
  return { scores: { ...aggregateTrajectoryScores(accumulators), scale: accumulator.scale }, accumulators };
}
