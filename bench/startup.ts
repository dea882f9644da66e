import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { WebSocket } from 'ws';
import { computeMedian } from '../scoring/metrics/statistics.js';
import { executeProgram, ROOT, type BenchContext, type Suite } from './context.js';

const ROUND_COUNT = 9;
const EXECUTABLE = join(ROOT, 'scripts/semfuse.cjs');

/** Returns the median wall time of each command in seconds, over `ROUND_COUNT` interleaved runs. */
async function timeInterleaved<Name extends string>(commands: Record<Name, string[]>): Promise<Record<Name, number>> {
  const timed = Object.entries<string[]>(commands).map(([name, args]) => ({ name, args, wallTimesS: [] as number[] }));
  for (let round = 0; round < ROUND_COUNT; round++) {
    for (const { args, wallTimesS } of timed) {
      const startMs = performance.now();
      await executeProgram(args[0], args.slice(1));
      wallTimesS.push((performance.now() - startMs) / 1000);
    }
  }
  return Object.fromEntries(timed.map(({ name, wallTimesS }) => [name, computeMedian(wallTimesS)])) as Record<
    Name,
    number
  >;
}

/** Returns the time from process start until a Foxglove client receives the first odometry message, in seconds. */
async function measureFirstPoseS(context: BenchContext, sequenceDirectory: string): Promise<number> {
  const args = [
    EXECUTABLE,
    'run',
    sequenceDirectory,
    '--frames',
    '30',
    '--port',
    '0',
    '--out',
    context.createTempDirectory(),
  ];
  // Unset the variables of the cached software driver, so that the time includes driver discovery as it does for users.
  const usesCachedDriver = process.env.VK_DRIVER_FILES?.endsWith('lavapipe.json');
  const env = {
    ...process.env,
    ...(usesCachedDriver && { VK_DRIVER_FILES: undefined, VK_ICD_FILENAMES: undefined, LD_LIBRARY_PATH: undefined }),
  };
  const startMs = performance.now();
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  let firstPoseMs = NaN;
  let client: WebSocket | undefined;
  child.stderr.on('data', (text: Buffer) => {
    const url = /ws:\/\/[\w.]+:\d+/.exec(decodeURIComponent(/^Foxglove: .*/m.exec(String(text))?.[0] ?? ''))?.[0];
    if (!url || client) return;
    client = new WebSocket(url, 'foxglove.websocket.v1').on('message', (data: Buffer, isBinary) => {
      if (isBinary) {
        firstPoseMs ||= performance.now();
        return client!.close();
      }
      const { channels = [] } = JSON.parse(String(data)) as { channels?: { id: number; topic: string }[] };
      const odom = channels.find(({ topic }) => topic === '/semfuse/odom');
      if (odom) client!.send(JSON.stringify({ op: 'subscribe', subscriptions: [{ id: 1, channelId: odom.id }] }));
    });
  });
  await once(child, 'close');
  return (firstPoseMs - startMs) / 1000;
}

export const benchmarkStartup: Suite = async (context) => {
  const sequenceDirectory = context.getDataPath('rgbd_dataset_freiburg1_xyz');
  const files = ['groundtruth', 'rgbdslam'].map((name) =>
    context.getDataPath('trajectories', `freiburg1_xyz-${name}.txt`),
  );
  const semfuseCommand = [process.execPath, EXECUTABLE];
  const { node, help, info, score, evo } = await timeInterleaved({
    node: [process.execPath, '--eval', '0'],
    help: [...semfuseCommand, '--help'],
    info: [...semfuseCommand, 'info', sequenceDirectory],
    score: [...semfuseCommand, 'score', 'trajectory', ...files],
    evo: [await context.getPythonProgram('evo_ape'), 'tum', ...files, '--align'],
  });
  // The median excludes a run with a cold cache.
  const firstPoseTimesS: number[] = [];
  for (let round = 0; round < 3; round++) firstPoseTimesS.push(await measureFirstPoseS(context, sequenceDirectory));
  return [
    { name: 'Node startup, empty script', value: node, unit: 's' },
    { name: 'semfuse --help', value: help, unit: 's', atMost: 0.3 },
    { name: 'semfuse info, fr1/xyz', value: info, unit: 's', atMost: 0.3 },
    { name: 'semfuse score trajectory, fr1/xyz', value: score, unit: 's', atMost: 0.3 },
    { name: 'Time ratio, semfuse score trajectory / evo_ape', value: score / evo, unit: 'x', atMost: 0.333 },
    {
      name: 'semfuse run, fr1/xyz: time to the first pose at a client',
      value: computeMedian(firstPoseTimesS),
      unit: 's',
      atMost: 2,
    },
  ];
};
