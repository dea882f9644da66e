// Live latency and bandwidth: a camera, the mapper, the Foxglove server and a client, as processes over loopback DDS.
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Vec3 } from '../core/geometry/pose.js';
import { MapperStatus } from '../msgs/semfuse.js';
import { PointCloud2 } from '../msgs/standard.js';
import { TOPICS } from '../nodes/topics.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import { ROOT, type BenchContext, type Measurement, type Suite } from './context.js';
import { MARKER_SIZE_M, prepareLiveScene } from './live-scene.js';
import { openFoxgloveClient, RosGraph } from './ros-graph.js';

const MIN_MARKER_POINT_COUNT = 2;
const WINDOW_S = 2;

interface PhaseResult {
  readonly sent: number;
  readonly latenciesMs: number[];
  readonly appearedS: Record<number, number>;
}

function countPointsNear({ data, point_step }: PointCloud2, centerM: Vec3): number {
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  let count = 0;
  for (let byteOffset = 0; byteOffset < data.length; byteOffset += point_step) {
    const getOffsetM = (axis: number) => view.getFloat32(byteOffset + 4 * axis, true) - centerM[axis];
    if (getOffsetM(0) ** 2 + getOffsetM(1) ** 2 + getOffsetM(2) ** 2 < (0.7 * MARKER_SIZE_M) ** 2) count++;
  }
  return count;
}

/** Records the messages that a Foxglove client receives, and the time at which each marker first appears in a tile. */
async function recordClientMessages(url: string, markerCentersM: readonly Vec3[]) {
  const received = {
    arrivals: [] as [atS: number, bytes: number][],
    markerArrivalsS: [] as number[],
    hasGrid: false,
    status: {} as MapperStatus,
  };
  await openFoxgloveClient(url, (bytes, topic, payload) => {
    const timeS = Date.now() / 1000;
    received.arrivals.push([timeS, bytes]);
    if (!payload) return;
    if (topic === TOPICS.status.name) received.status = MapperStatus.decode(payload);
    if (topic === TOPICS.grid.name) received.hasGrid = true;
    if (!TOPICS.tiles.some(({ name }) => name === topic)) return;
    const tile = PointCloud2.decode(payload);
    for (const [marker, centerM] of markerCentersM.entries())
      if (countPointsNear(tile, centerM) >= MIN_MARKER_POINT_COUNT) received.markerArrivalsS[marker] ??= timeS;
  });
  return received;
}

function computePeakMbPerS(arrivals: readonly [number, number][]): number {
  const sumWindowBytes = (startS: number) =>
    arrivals.reduce((sum, [timeS, bytes]) => sum + (timeS >= startS && timeS < startS + WINDOW_S ? bytes : 0), 0);
  return Math.max(...arrivals.map(([timeS]) => sumWindowBytes(timeS))) / WINDOW_S / 1e6;
}

async function measureLiveGraph(context: BenchContext, graph: RosGraph): Promise<Measurement[]> {
  const { mapPath, configPath, markerCentersM } = await prepareLiveScene(context);
  graph.startNode('mapper', '--load', mapPath, '--out', context.createTempDirectory());
  const url = await graph.startNode('foxglove', '--port', '0').waitForLog(/ws:\/\/\S+/);
  const camera = graph.startProcess('python3', join(ROOT, 'bench/live_camera.py'), configPath).child;
  const responses = createInterface(camera.stdout)[Symbol.asyncIterator]();
  const publishPhase = async (hz: number, seconds: number, markers = false) => {
    camera.stdin.write(`${JSON.stringify({ hz, seconds, markers })}\n`);
    const response = await responses.next();
    return response.done ? graph.failure : (JSON.parse(response.value) as PhaseResult);
  };

  const received = await recordClientMessages(url, markerCentersM);
  // Warm up until the grid arrives, which shows that the camera has relocalized and the client has received the map.
  for (let round = 0; round < 20 && !received.hasGrid; round++) await publishPhase(30, 6);
  await publishPhase(30, 6);
  const steady = await publishPhase(30, 20);
  if (received.markerArrivalsS.length > 0)
    throw new Error('the map has points at a marker position before the marker was added');
  const { appearedS } = await publishPhase(30, 15, true);
  const delaysS = Object.entries(appearedS).map(
    ([marker, timeS]) => (received.markerArrivalsS[Number(marker)] ?? Infinity) - timeS,
  );
  const statusBefore = received.status;
  const overload = await publishPhase(150, 10);
  const thirdLength = Math.ceil(overload.latenciesMs.length / 3);
  const [earlyMs, lateMs] = [overload.latenciesMs.slice(0, thirdLength), overload.latenciesMs.slice(-thirdLength)].map(
    computeMedian,
  );
  const accountedFrameCount =
    received.status.frames + received.status.dropped - statusBefore.frames - statusBefore.dropped;
  const getDroppedPercent = ({ sent, latenciesMs }: PhaseResult) => 100 * (1 - latenciesMs.length / sent);
  return [
    { name: 'Surfels in the map', value: received.status.surfels / 1e6, unit: 'million', atLeast: 2 },
    { name: 'Frames labeled', value: statusBefore.labelled, unit: 'frames', atLeast: 1 },
    { name: 'Frames without a pose at 30 Hz', value: getDroppedPercent(steady), unit: '%', atMost: 5 },
    { name: 'Image-to-pose latency, median', value: computeMedian(steady.latenciesMs), unit: 'ms', atMost: 40 },
    {
      name: `Client bandwidth, peak over ${WINDOW_S} s`,
      value: computePeakMbPerS(received.arrivals),
      unit: 'MB/s',
      atMost: 1,
    },
    { name: `Map update latency, maximum of ${delaysS.length}`, value: Math.max(...delaysS), unit: 's', atMost: 2 },
    { name: 'Frames without a pose at 150 Hz', value: getDroppedPercent(overload), unit: '%' },
    { name: 'Image-to-pose latency at 150 Hz, last third', value: lateMs, unit: 'ms' },
    { name: 'Latency ratio, last / first third', value: lateMs / earlyMs, unit: 'x', atMost: 1.5 },
    {
      name: 'Frames counted as mapped or dropped',
      value: (100 * accountedFrameCount) / overload.sent,
      unit: '%',
      atLeast: 95,
    },
  ];
}

export const benchmarkLive: Suite = (context) => RosGraph.run((graph) => measureLiveGraph(context, graph));
