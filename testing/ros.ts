// Spawns ROS 2 processes for tests. Call `requireRos` first.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createTempDirectory } from './support.js';

let usedDomainCount = 0;

/** Returns an environment for one test's processes: a separate domain id, loopback discovery, and no `semfuse_msgs`. */
export function createRosEnvironment(): NodeJS.ProcessEnv {
  return {
    ...process.env,
    // Higher domain ids use ports in Linux's ephemeral range.
    ROS_DOMAIN_ID: String(1 + ((7 * process.pid + usedDomainCount++) % 100)),
    ROS_AUTOMATIC_DISCOVERY_RANGE: 'LOCALHOST',
    ...(process.env.ROS_DISTRO === 'humble' && { ROS_LOCALHOST_ONLY: '1' }),
    ROS_STATIC_PEERS: undefined,
    ROS_DISCOVERY_SERVER: undefined,
  };
}

let installDirectory: string | undefined;

/** Returns `env` with `semfuse_msgs` sourced. colcon builds the package once per test run, in a temporary directory. */
export function sourceSemfuseMessages(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  if (!installDirectory) {
    const cwd = createTempDirectory();
    const source = fileURLToPath(new URL('../../ros2_ws/src/semfuse_msgs', import.meta.url));
    execFileSync('colcon', ['build', '--merge-install', '--base-paths', source], { cwd, env, stdio: 'pipe' });
    installDirectory = join(cwd, 'install');
  }
  const script = '. "$0/local_setup.sh" && "$1" -p "JSON.stringify(process.env)"';
  return JSON.parse(execFileSync('sh', ['-c', script, installDirectory, process.execPath], { env, encoding: 'utf8' }));
}

/** Polls `condition` until it returns a truthy value, and returns that. Throws after `timeoutMs`. */
export async function waitUntil<Value>(description: string, condition: () => Value, timeoutMs = 30_000) {
  for (const deadlineMs = Date.now() + timeoutMs; Date.now() < deadlineMs; await sleep(5)) {
    const value = condition();
    if (value) return value;
  }
  throw new Error(`timed out waiting for ${description}`);
}

/** Spawns a program that prints one JSON value per line. Call `stop` at the end of the test, also on failure. */
export function startJsonProcess(command: string, args: string[], env: NodeJS.ProcessEnv) {
  const child = spawn(command, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  const closed = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  return {
    child,
    stderr: () => stderr,
    /** Returns the next JSON value. Rejects with the program's stderr if it exits first. */
    async readValue() {
      const { value, done } = await lines.next();
      if (!done) return JSON.parse(value);
      await closed;
      throw new Error(`${command} ended (${child.exitCode ?? child.signalCode}):\n${stderr}`);
    },
    async exitCode() {
      await closed;
      return child.exitCode;
    },
    /** Sends SIGINT, and SIGKILL only after 5 s, because a killed DDS participant leaks its shared memory. */
    async stop() {
      child.kill('SIGINT');
      const killTimer = setTimeout(() => child.kill('SIGKILL'), 5000);
      await closed;
      clearTimeout(killTimer);
    },
  };
}

const RCLPY_PRELUDE = `
import atexit, json, time, rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data as SENSOR_DATA

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
rclpy.init()
node = rclpy.create_node('peer')
atexit.register(node.destroy_node)

def print_json(value):
    print(json.dumps(value), flush=True)

def wait_until(description, condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError('waiting for ' + description)
        rclpy.spin_once(node, timeout_sec=0.01)

def collect_messages(message_type, topic, qos=10):
    messages = []
    node.create_subscription(message_type, topic, messages.append, qos)
    return messages

def create_matched_publisher(message_type, topic, qos=10):
    publisher = node.create_publisher(message_type, topic, qos)
    wait_until('a subscriber to ' + topic, publisher.get_subscription_count)
    return publisher

def spin_until_stopped():
    wait_until('the test to end', lambda: False, 600)
`;

/**
 * Runs the Python `script` (dedented) with these names defined: `node`, `print_json(value)` (which `next` receives),
 * `wait_until(description, condition)` (which spins the node), `collect_messages(Type, topic, qos)` (a list of received
 * messages), `create_matched_publisher(Type, topic, qos)`, `spin_until_stopped()`, `LATCHED` and `SENSOR_DATA`.
 */
export function startRclpy(script: string, env: NodeJS.ProcessEnv) {
  const runner = `${RCLPY_PRELUDE}\nimport sys, textwrap\nexec(textwrap.dedent(sys.argv[1]))`;
  return startJsonProcess('python3', ['-c', runner, script], env);
}
