import { resolve, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isSamePath } from '../../core/io/atomic-file.js';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { toDelimitedCase } from '../../core/runtime/settings.js';
import { assertBagIsNotSource } from '../../pipeline/bag-output.js';
import { alignSourceWithMap } from '../../pipeline/gravity-alignment.js';
import { RunOutput } from '../../pipeline/run-output.js';
import { serializeRun } from '../../pipeline/run-record.js';
import { REMOTE_MODEL } from '../../pipeline/settings.js';
import { scoreVideoFrames } from '../../scoring/evaluation/run-frames.js';
import { serializeRunLabelScores, serializeRunScores } from '../../scoring/serialization/scores.js';
import type { Bus } from '../bus/bus.js';
import { openInProcessBus } from '../bus/in-process.js';
import { createMirroredBus } from '../bus/mirrored.js';
import type { FoxgloveServer } from '../foxglove/server.js';
import type { OfflineLabeledMap } from '../labeler.js';
import { Player } from '../player.js';
import { ScorerNode } from '../scorer.js';
import { REMOTE_LABEL_TOPICS, TOPICS } from '../topics.js';
import type { GraphContext, Replay, RunCompletion, ShutdownRequest } from './context.js';
import { mapLive } from './live.js';
import type { RunLabeler } from './offline-labeling.js';
import { getMapperResult } from './results.js';
import { LIVE_SOURCE, type RunSettings } from './settings.js';
import { mapSingleFrames } from './single-frames.js';
import { openPlayerSource, serveFoxglove, startMapper } from './startup.js';

/**
 * Clears the camera settings for a replay: the source has already applied them, and the mapper reads the player's
 * topics.
 */
const REPLAY_INPUT_OVERRIDES = { camera: undefined, intrinsics: undefined, depthScale: undefined, odometry: undefined };

function showProgress(bus: Bus, reporter: Reporter): void {
  let scores = '';
  let statusText = '';
  bus.subscribe(TOPICS.metrics, ({ ate_pairs, ate_rmse_m, miou }) => {
    scores = ate_pairs > 0 ? `, ATE ${(100 * ate_rmse_m).toFixed(1)} cm` : '';
    if (!Number.isNaN(miou)) scores += `, mIoU ${(100 * miou).toFixed(0)} %`;
  });
  bus.subscribe(
    TOPICS.status,
    ({ tracking, surfels }) => (statusText = `${tracking}, ${Math.round(surfels / 1000)}k surfels`),
  );
  bus.subscribe(TOPICS.player, ({ played: playerStatus, skipped, total }) => {
    reporter.progress(
      'Mapping',
      playerStatus + skipped,
      total,
      `${playerStatus + skipped}/${total}, ${statusText}${scores}`,
    );
  });
}

/** Keeps the server running until Ctrl-C if stdout is a terminal; otherwise only while clients are connected. */
async function serveUntilIdle(server: FoxgloveServer, shutdown: ShutdownRequest, reporter: Reporter): Promise<void> {
  const shouldServe = () => !shutdown.signal.aborted && (process.stdout.isTTY || server.getClientCount() > 0);
  if (shouldServe()) reporter.info(`Still serving Foxglove at ${server.url}. Press Ctrl-C to exit.`);
  while (shouldServe()) await sleep(100);
  await server.close();
}

/** Creates the run's bus. A replay's nodes communicate in-process and, with `ros`, are mirrored to ROS 2. */
function createRunBus(path: string | undefined, ros: Bus | undefined): Bus {
  if (!ros) return openInProcessBus();
  const inbound = [REMOTE_LABEL_TOPICS.response, REMOTE_LABEL_TOPICS.classes, REMOTE_LABEL_TOPICS.labels];
  return path === LIVE_SOURCE ? ros : createMirroredBus(openInProcessBus(), ros, inbound);
}

/**
 * Runs the player, mapper, scorer and Foxglove server in one process; for a live camera, only the mapper and the
 * server.
 */
export async function runGraph(
  path: string | undefined,
  settings: RunSettings,
  context: GraphContext,
  ros?: Bus,
): Promise<RunCompletion> {
  if (!ros && settings.model === REMOTE_MODEL) throw new UserError('--model remote needs the source ros, or --ros');
  if (!settings.score && settings.scoreFolder)
    throw new UserError('--score-folder requires the scorer, which --no-score disables');
  // A map or trajectory written into a recording's directory would later be read as its ground truth.
  if (path && path !== LIVE_SOURCE && settings.out && isSamePath(path, settings.out))
    throw new UserError(`${settings.out} is the source; choose another --out, such as a subdirectory of it`);
  if (settings.record !== undefined) {
    assertBagIsNotSource(path, settings.record);
    if (settings.out && (resolve(settings.out) + sep).startsWith(resolve(settings.record) + sep))
      throw new UserError('--out is inside the --record directory; instead, the bag may be inside the run directory');
  }
  await using cleanup = new AsyncDisposableStack();
  const output = cleanup.use(new RunOutput(settings.out, settings.overwrite));
  const bus = createRunBus(path, ros);
  const run = () =>
    path === LIVE_SOURCE ? runLive(bus, output, settings, context) : runReplay(bus, path, output, settings, context);
  const completion = await runWithRecorder(bus, settings, context.reporter, run);
  // Services can write the run directory while the Foxglove server runs, so the lock is held until shutdown.
  const resources = cleanup.move();
  return {
    ...completion,
    waitForShutdown: () => Promise.resolve(completion.waitForShutdown?.()).finally(() => resources.disposeAsync()),
  };
}

async function runWithRecorder(
  bus: Bus,
  { record: bagPath, overwrite }: RunSettings,
  reporter: Reporter,
  run: () => Promise<RunCompletion>,
): Promise<RunCompletion> {
  if (bagPath === undefined) return run();
  const { Recorder } = await import('../recorder.js');
  const recorder = await Recorder.start(bus, bagPath, overwrite, reporter);
  try {
    const completion = await run();
    await recorder.finish();
    return { ...completion, recordedBagPath: bagPath };
  } catch (error) {
    await recorder.retainPartialBag();
    throw error;
  } finally {
    await recorder.close();
  }
}

async function prepareOptionalLabeling(
  bus: Bus,
  settings: RunSettings,
  reporter: Reporter,
): Promise<RunLabeler | undefined> {
  if (settings.then) return (await import('./offline-labeling.js')).prepareOfflineLabeling(bus, settings, reporter);
  const unusedKey = (['weights', 'voxelSize', 'kernelOrder'] as const).find((key) => settings[key] !== undefined);
  if (unusedKey)
    throw new UserError(`--${toDelimitedCase(unusedKey, '-')} is for an offline method; name one with --then`);
}

async function runLive(
  bus: Bus,
  output: RunOutput,
  settings: RunSettings,
  context: GraphContext,
): Promise<RunCompletion> {
  const { reporter } = context;
  const providedKey = (['start', 'end', 'frames', 'split', 'up', 'labelTable', 'scoreFolder'] as const).find(
    (key) => settings[key] !== undefined,
  );
  const recordingOnlyKey =
    providedKey ?? (settings.rate !== 1 ? 'rate' : settings.stride > 1 ? 'stride' : settings.loop && 'loop');
  if (recordingOnlyKey)
    throw new UserError(`--${toDelimitedCase(recordingOnlyKey, '-')} is for recordings, not for a live camera`);
  const labelRun = await prepareOptionalLabeling(bus, settings, reporter);
  const server = settings.foxglove ? await serveFoxglove(bus, settings, reporter, 'live') : undefined;
  return mapLive(bus, output, { ...settings, lossless: false }, context, labelRun).finally(() => server?.close());
}

async function runReplay(
  bus: Bus,
  path: string | undefined,
  output: RunOutput,
  settings: RunSettings,
  context: GraphContext,
): Promise<RunCompletion> {
  const { reporter } = context;
  const source = await openPlayerSource(path, settings, reporter);
  if (settings.poses !== 'track' && source.poses.length === 0) {
    throw new UserError(`--poses ${settings.poses} needs the source's poses, and ${path} has none`);
  }
  if (source.stills && settings.then) {
    throw new UserError(
      `--then labels one finished map, and ${path} contains single frames, which are mapped independently`,
    );
  }
  const labelRun = await prepareOptionalLabeling(bus, settings, reporter);
  const server = settings.foxglove ? await serveFoxglove(bus, settings, reporter) : undefined;
  const replay = { bus, path, source, output };
  const { shutdown, ...completion } = await (source.stills
    ? mapSingleFrames(replay, settings, context)
    : mapSequence(replay, settings, context, labelRun));
  return { ...completion, waitForShutdown: server && (() => serveUntilIdle(server, shutdown, reporter)) };
}

/** Plays a sequence to a mapper and a scorer, saves the run, and then labels it offline if there is a `labelRun`. */
async function mapSequence(
  { bus, path, source, output }: Replay,
  settings: RunSettings,
  context: GraphContext,
  labelRun: RunLabeler | undefined,
): Promise<RunCompletion & { shutdown: ShutdownRequest }> {
  const { reporter } = context;
  const scorer = settings.score ? new ScorerNode(bus, { scoreFolder: settings.scoreFolder }, reporter) : undefined;
  const mapper = await startMapper(
    bus,
    { ...settings, ...REPLAY_INPUT_OVERRIDES, lossless: settings.rate === 'max' },
    reporter,
  );
  const { session } = mapper;
  const playedSource = settings.poses === 'track' ? source : await alignSourceWithMap(source, session.mapper, reporter);
  const player = new Player(bus, playedSource, settings, reporter);
  await mapper.attachRunOutput(await output.prepare());
  showProgress(bus, reporter);

  const shutdown = context.watchForShutdown();
  const playerStatus = await context.controlPlayer(
    player,
    Promise.race([player.play(shutdown.signal), session.failure]),
  );
  await mapper.finish();
  if (session.getStatistics().surfelCount === 0) {
    throw new UserError(
      shutdown.signal.aborted
        ? 'stopped before any frame was mapped'
        : formatEmptyMapError(path, settings, mapper.firstError),
    );
  }
  const wallTimeS = (performance.now() - player.startedMs) / 1000;
  await mapper.enqueue(() => session.saveResults(output));

  const scores = scorer && (await Promise.race([scorer.failure, scorer.waitForScores()]));
  const onlineMap = {
    labelSet: session.hasSegmenter ? session.labelSet : undefined,
    trajectory: session.mapper.getTrajectory(),
    readCloud: () => mapper.enqueue(() => session.mapper.readCloud()),
  };
  const labels = scorer && (await scoreVideoFrames(source, onlineMap, shutdown.signal, reporter));
  if (labels) scorer.publishFrameScores(mapper.status.header, labels);
  const result = getMapperResult(mapper, output);
  const record = serializeRun({
    ...result,
    source: path ?? null,
    settings,
    skippedFrameCount: result.skippedFrameCount + playerStatus.skipped,
    wallTimeS,
    scores: serializeRunScores({ ...scores, labels: labels ?? scores?.labels }),
    isInterrupted: shutdown.signal.aborted,
  });
  await output.finish(record);

  const scoreLabels = async (labeledMap: OfflineLabeledMap) => {
    if (!scorer) return undefined;
    await Promise.race([scorer.failure, scorer.waitForScores()]);
    const offlineMap = { ...onlineMap, labelSet: labeledMap.labelSet, readCloud: () => labeledMap.cloud };
    const labels = await scoreVideoFrames(source, offlineMap, shutdown.signal, reporter);
    if (labels) scorer.publishOfflineFrameScores(mapper.status.header, labels);
    const offlineScores = labels ?? scorer.offlineLabels;
    return offlineScores && serializeRunLabelScores(offlineScores);
  };
  return {
    record,
    shutdown,
    ...(await labelRun?.({ output, record, shutdown, isUnbounded: settings.loop, scoreLabels })),
  };
}

function formatEmptyMapError(
  path: string | undefined,
  { poses, maxDepth }: RunSettings,
  firstError: string | undefined,
): string {
  const requirement = `${poses === 'given' ? 'both a pose and ' : ''}enough depth between 0.1 and ${maxDepth} m`;
  const cause = `none has ${requirement}. Check --depth-scale and --max-depth`;
  return `no frame of ${path ?? 'the generated room'} could be mapped: ${firstError ?? cause}`;
}
