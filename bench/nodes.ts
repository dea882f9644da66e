// Times each node as a separate process, over DDS on loopback, with a Foxglove client.
import { setTimeout as sleep } from 'node:timers/promises';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import type { TriggerResponse } from '../msgs/services.js';
import type { Bus, Service, Topic } from '../nodes/bus/bus.js';
import { openRosBus } from '../nodes/bus/ros.js';
import { SERVICES, TOPICS } from '../nodes/topics.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import type { BenchContext, Measurement, Suite } from './context.js';
import {
  measureScaling,
  startUsageMeter,
  readThreadCpuTimeS,
  type ScaleFactor,
  type ResourceMeasurement,
} from './scaling.js';
import { getFloorMapPath, ROOM_COUNTS } from './inputs.js';
import { openFoxgloveClient, RosGraph, pollUntil } from './ros-graph.js';

const FRAME_COUNT = 15;
const IDLE_WINDOW_MS = 2000;
/** Number of idle measurement windows. Their median excludes V8's delayed garbage collections after earlier work. */
const IDLE_WINDOW_COUNT = 7;

type NodeProcess = ReturnType<RosGraph['startNode']>;

function withBus<Result>(operation: (graph: RosGraph, bus: Bus) => Promise<Result>): Promise<Result> {
  return RosGraph.run(async (graph) => {
    const bus = await openRosBus('bench', [], SILENT_REPORTER);
    return Promise.race([operation(graph, bus), graph.failure]).finally(() => bus.close());
  });
}

async function waitForMessage<Message>(
  bus: Bus,
  topic: Topic<Message>,
  predicate: (message: Message) => boolean = () => true,
) {
  let hasReceived = false;
  const unsubscribe = bus.subscribe(topic, (message) => (hasReceived ||= predicate(message)));
  await pollUntil(topic.name, () => hasReceived).finally(unsubscribe);
}

async function callService(bus: Bus, service: Service<object, TriggerResponse>): Promise<void> {
  const { success, message } = await bus.callService(service, {});
  if (!success) throw new Error(`${service.name}: ${message}`);
}

async function measureIdleCpu(nodes: Record<string, NodeProcess>, state: string): Promise<Measurement[]> {
  const readCpuTimesS = () => Object.values(nodes).map(({ pid }) => readThreadCpuTimeS(pid));
  const windows: number[][] = [];
  while (windows.length < IDLE_WINDOW_COUNT) {
    const beforeS = readCpuTimesS();
    await sleep(IDLE_WINDOW_MS);
    windows.push(readCpuTimesS().map((seconds, nodeIndex) => (1e5 * (seconds - beforeS[nodeIndex])) / IDLE_WINDOW_MS));
  }
  return Object.keys(nodes).map((name, nodeIndex) => ({
    name: `Idle \`${name}\`, ${state}`,
    value: computeMedian(windows.map((percents) => percents[nodeIndex])),
    unit: '% of a core',
    atMost: 1,
  }));
}

/** Replays a recording through all six nodes, with a remote segmenter. Only the player's usage includes startup. */
function measureReplay(
  context: BenchContext,
  size: ScaleFactor,
  measurements: Measurement[],
): Promise<Record<string, ResourceMeasurement>> {
  return withBus(async (graph, bus) => {
    const playerArgs = ['player', context.getDataPath('rgbd_dataset_freiburg1_xyz'), '--rate', 'max'];
    const nodes = {
      mapper: graph.startNode('mapper', '--model', 'remote', '--lossless', '--out', context.createTempDirectory()),
      segmenter: graph.startNode('segmenter'),
      scorer: graph.startNode('scorer'),
      labeler: graph.startNode('labeler', '--method', 'minkunet', '--weights', 'formula', '--no-at-end'),
      foxglove: graph.startNode('foxglove', '--port', '0'),
    };
    const { mapper, segmenter, scorer, labeler, foxglove } = nodes;
    await Promise.all([
      mapper.waitForLog(/Waiting for images/),
      segmenter.waitForLog(/Serving labels/),
      scorer.waitForLog(/Scoring/),
    ]);
    await pollUntil('the labeler', () => bus.listServiceNames().includes(SERVICES.label.name));
    await openFoxgloveClient(await foxglove.waitForLog(/ws:\/\/\S+/), () => {});
    if (size === 1) {
      const player = graph.startNode(...playerArgs, '--ros-args', '-r', '__ns:=/unheard');
      await player.waitForLog(/Waiting for a subscriber/);
      measurements.push(...(await measureIdleCpu({ ...nodes, player }, 'before a recording')));
      player.child.kill('SIGINT');
    }

    const meters = Object.entries({ mapper, segmenter, scorer, foxglove }).map(
      ([name, { pid }]) => [name, startUsageMeter(pid)] as const,
    );
    const playerUsage: ResourceMeasurement = await context.runSemfuse(
      'node',
      ...playerArgs,
      '--frames',
      String(size * FRAME_COUNT),
    );
    await waitForMessage(bus, TOPICS.status, ({ finished }) => finished);
    const usages = Object.fromEntries(
      [['player', playerUsage] as const, ...meters.map(([name, readUsage]) => [name, readUsage()] as const)].map(
        ([name, resourceUsage]) => [`\`node ${name}\`, ${FRAME_COUNT} frames of fr1/xyz`, resourceUsage],
      ),
    );

    const readLabeler = startUsageMeter(labeler.pid);
    await callService(bus, SERVICES.label);
    usages['`node labeler`, MinkUNet on that map'] = readLabeler();
    return usages;
  });
}

/** Times a mapper's publications and services after it loads a map. */
async function measureLoadedMap(
  context: BenchContext,
  size: ScaleFactor,
  measurements: Measurement[],
): Promise<Record<string, ResourceMeasurement>> {
  const mapPath = await getFloorMapPath(context, ROOM_COUNTS[size]);
  return withBus(async (graph, bus) => {
    const mapper = graph.startNode(
      'mapper',
      '--load',
      mapPath,
      '--model',
      'none',
      '--out',
      context.createTempDirectory(),
    );
    const foxglove = graph.startNode('foxglove', '--port', '0');
    const usages: Record<string, ResourceMeasurement> = {};
    const timeStage = async (name: string, operation: () => Promise<unknown>) => {
      const readUsage = startUsageMeter(mapper.pid);
      await operation();
      usages[name] = readUsage();
    };
    await timeStage('`node mapper --load`, one room, until ready', () => mapper.waitForLog(/Waiting for images/));
    await timeStage('Loaded mapper: `/semfuse/map` to a new subscriber', () => waitForMessage(bus, TOPICS.map));
    await timeStage('Loaded mapper: `/semfuse/save`', () => callService(bus, SERVICES.save));

    const url = await foxglove.waitForLog(/ws:\/\/\S+/);
    const [readMapper, readServer] = [startUsageMeter(mapper.pid), startUsageMeter(foxglove.pid)];
    const pendingTopics = new Set([TOPICS.grid.name, TOPICS.objects.name]);
    let lastMs = 0;
    await openFoxgloveClient(url, (_, topic = '') => {
      if (!pendingTopics.delete(topic) && !TOPICS.tiles.some(({ name }) => name === topic)) return;
      lastMs = performance.now();
      usages['Loaded mapper: tiles, grid and objects to a new client'] = readMapper();
      usages['`node foxglove` during that transfer'] = readServer();
    });
    await pollUntil('the last tile', () => pendingTopics.size === 0 && performance.now() > lastMs + IDLE_WINDOW_MS);
    if (size > 1)
      measurements.push(...(await measureIdleCpu({ mapper, foxglove }, 'with 5 million surfels and a client')));
    return usages;
  });
}

export const benchmarkNodes: Suite = async (context) => {
  const measurements: Measurement[] = [];
  const stages = [
    ...(await measureScaling((size) => measureReplay(context, size, measurements))),
    ...(await measureScaling((size) => measureLoadedMap(context, size, measurements))),
  ];
  return [...stages, ...measurements];
};
