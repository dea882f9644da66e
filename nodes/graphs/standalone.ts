// Runs one node per process on the ROS bus. Each runs until Ctrl-C, except the player, which exits at the end of its
// recording.
import { alignSourceWithGravity } from '../../pipeline/gravity-alignment.js';
import { resolveNetworkDevice } from '../../pipeline/network-device.js';
import { RunOutput } from '../../pipeline/run-output.js';
import type { PlayerStatus } from '../../msgs/semfuse.js';
import { serializeRunLabelScores, serializeRunScores } from '../../scoring/serialization/scores.js';
import { foxgloveSettings } from '../foxglove/settings.js';
import { Player } from '../player.js';
import { scorerSettings } from '../score/settings.js';
import { ScorerNode } from '../scorer.js';
import { SegmenterNode } from '../segmenter.js';
import { mapperSettings, segmenterSettings } from '../settings.js';
import type { GraphContext, RunCompletion } from './context.js';
import { mapLive } from './live.js';
import { runRosNode, type RawArguments } from './ros-node.js';
import { labelerNodeSettings, playerNodeSettings } from './settings.js';
import { openPlayerSource, serveFoxglove } from './startup.js';

export function runPlayer(
  operand: string | undefined,
  args: RawArguments,
  context: GraphContext,
): Promise<PlayerStatus> {
  const { reporter } = context;
  return runRosNode('player', playerNodeSettings, args, reporter, async (bus, settings) => {
    const path = operand ?? settings.source;
    if (path === undefined) await context.prepareWebGpu(settings.device, reporter);
    const source = await openPlayerSource(path, settings, reporter);
    const player = new Player(bus, await alignSourceWithGravity(source, reporter), settings, reporter);
    return context.controlPlayer(player, player.play(context.watchForShutdown().signal));
  });
}

export function runMapper(args: RawArguments, context: GraphContext): Promise<RunCompletion> {
  return runRosNode('mapper', mapperSettings, args, context.reporter, async (bus, settings) => {
    await context.prepareWebGpu(settings.device, context.reporter);
    await using output = new RunOutput(settings.out, settings.overwrite);
    return await mapLive(bus, output, settings, context);
  });
}

/** Runs the segmenter node and returns the number of labeled images. */
export function runSegmenter(args: RawArguments, { reporter, watchForShutdown }: GraphContext): Promise<number> {
  return runRosNode('segmenter', segmenterSettings, args, reporter, async (bus, settings) => {
    const { openSegmenter } = await import('../../networks/segmenter/segmenter.js');
    const segmenter = await openSegmenter({ ...settings, ...(await resolveNetworkDevice(settings.device)) }, reporter);
    const node = new SegmenterNode(bus, segmenter, reporter);
    const shutdown = watchForShutdown();
    reporter.info(`${segmenter.modelSummary}\nNetwork:  ${segmenter.description}`);
    reporter.info('Serving labels to a mapper started with --model remote.');
    await Promise.race([shutdown.requested, node.failure]);
    await node.close();
    await segmenter.close();
    return node.labeledCount;
  });
}

/** Runs the labeler node and returns the output directories that it wrote. */
export function runLabeler(args: RawArguments, context: GraphContext): Promise<string[]> {
  return runRosNode('labeler', labelerNodeSettings, args, context.reporter, async (bus, settings) => {
    await context.prepareWebGpu(settings.device, context.reporter);
    return (await import('./offline-labeling.js')).runLabelerNode(bus, settings, context);
  });
}

/** Runs the scorer node and returns the final scores, with the reasons for any missing ones. */
export function runScorer(args: RawArguments, { reporter, watchForShutdown }: GraphContext) {
  return runRosNode('scorer', scorerSettings, args, reporter, async (bus, settings) => {
    const scorer = new ScorerNode(bus, settings, reporter);
    const shutdown = watchForShutdown();
    reporter.info('Scoring on /semfuse/metrics. Ctrl-C prints the last scores.');
    await Promise.race([shutdown.requested, scorer.failure]);
    await scorer.close();
    const offline = scorer.offlineLabels && {
      method: 'offline',
      labels: serializeRunLabelScores(scorer.offlineLabels),
    };
    return { scores: serializeRunScores(scorer.scores), offline, problems: scorer.problems };
  });
}

/** Runs the Foxglove server and returns its WebSocket URL. */
export function runFoxglove(args: RawArguments, { reporter, watchForShutdown }: GraphContext): Promise<string> {
  return runRosNode('foxglove', foxgloveSettings, args, reporter, async (bus, settings) => {
    const shutdown = watchForShutdown();
    const server = await serveFoxglove(bus, settings, reporter, 'live');
    await shutdown.requested;
    await server.close();
    return server.url;
  });
}
