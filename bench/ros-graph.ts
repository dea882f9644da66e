// Runs child processes in a separate ROS 2 domain, with discovery on loopback.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { UserError } from '../core/runtime/errors.js';
import { TOPICS } from '../nodes/topics.js';
import { ROOT } from './context.js';

const MESSAGE_PREFIX_BYTES = 13;
const WAIT_TIMEOUT_MS = 180_000;

/** Sets the ROS domain and discovery range in `process.env`, so that this process and its children share them. */
function isolateRosDomain(): void {
  if (!process.env.ROS_DISTRO) throw new UserError('this suite needs a sourced ROS 2, with rclpy and numpy');
  process.env.ROS_DOMAIN_ID = String(1 + (process.pid % 100));
  process.env.ROS_AUTOMATIC_DISCOVERY_RANGE = 'LOCALHOST';
  if (process.env.ROS_DISTRO === 'humble') process.env.ROS_LOCALHOST_ONLY = '1';
  delete process.env.ROS_STATIC_PEERS;
  delete process.env.ROS_DISCOVERY_SERVER;
}

export class RosGraph {
  readonly #children: { child: ChildProcess; closed: Promise<unknown> }[] = [];
  #rejectFailure: (error: Error) => void = () => {};
  /** Rejects when a child process exits with a status other than 0. */
  readonly failure = new Promise<never>((_, reject) => (this.#rejectFailure = reject));

  /** Calls `operation`, then sends SIGINT to every process that it started and waits for them to exit. */
  static async run<Result>(operation: (graph: RosGraph) => Promise<Result>): Promise<Result> {
    isolateRosDomain();
    const graph = new RosGraph();
    try {
      return await Promise.race([operation(graph), graph.failure]);
    } finally {
      for (const { child } of graph.#children) {
        child.stdin?.end();
        child.kill('SIGINT');
      }
      await Promise.all(graph.#children.map(({ closed }) => closed));
    }
  }

  startProcess(command: string, ...args: string[]) {
    const child = spawn(command, args);
    let log = '';
    child.stderr.on('data', (text: Buffer) => (log += text.toString()));
    const closed = once(child, 'close').then(
      ([status]) =>
        status === 0 || this.#rejectFailure(new Error(`${args.join(' ')} exited with status ${status}:\n${log}`)),
    );
    this.#children.push({ child, closed });
    const waitForLog = async (pattern: RegExp) =>
      (await pollUntil(`${args.join(' ')} to log ${pattern}`, () => pattern.exec(log)))[0];
    return { child, pid: child.pid!, waitForLog };
  }

  startNode(...args: string[]) {
    return this.startProcess(process.execPath, join(ROOT, 'scripts/semfuse.cjs'), 'node', ...args);
  }
}

/** Polls `condition` until it returns a truthy value, and returns that. Throws after `WAIT_TIMEOUT_MS`. */
export async function pollUntil<Value>(description: string, condition: () => Value) {
  for (const deadlineMs = performance.now() + WAIT_TIMEOUT_MS; performance.now() < deadlineMs; await sleep(20)) {
    const value = condition();
    if (value) return value;
  }
  throw new Error(`timed out waiting for ${description}`);
}

/**
 * Connects a Foxglove client that subscribes to the topics of the live layout. `onMessage` receives only the byte count for
 * a protocol (text) message.
 */
export async function openFoxgloveClient(
  url: string,
  onMessage: (bytes: number, topic?: string, payload?: Buffer) => void,
) {
  const layout = readFileSync(join(ROOT, 'launch/foxglove-live.json'), 'utf8');
  const topics = new Map<number, string>();
  const socket = new WebSocket(url, 'foxglove.sdk.v1');
  socket.on('message', (data: Buffer, isBinary) => {
    if (isBinary) return onMessage(data.length, topics.get(data.readUInt32LE(1)), data.subarray(MESSAGE_PREFIX_BYTES));
    onMessage(data.length);
    const { channels = [] } = JSON.parse(data.toString()) as { channels?: { id: number; topic: string }[] };
    const layoutChannels = channels.filter(({ topic }) => topic === TOPICS.tf.name || layout.includes(`"${topic}"`));
    for (const { id, topic } of layoutChannels) topics.set(id, topic);
    socket.send(
      JSON.stringify({ op: 'subscribe', subscriptions: layoutChannels.map(({ id }) => ({ id, channelId: id })) }),
    );
  });
  await once(socket, 'open');
  return socket;
}
