import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createRosEnvironment, startJsonProcess, startRclpy, waitUntil, sourceSemfuseMessages } from './ros.js';
import { requireRos, createTempDirectory } from './support.js';
import { buildRosPackage } from './workspace.js';

describe('the ament packages', () => {
  let prefix, env;
  const getExecutablePath = (name) => join(prefix, 'lib/semfuse', name);
  before(function () {
    requireRos(this);
    this.timeout(600_000);
    env = sourceSemfuseMessages(createRosEnvironment());
    prefix = buildRosPackage(env);
  });

  it('install an executable for each node, and the launch directory', () => {
    assert.ok(existsSync(join(prefix, 'share/ament_index/resource_index/packages/semfuse')));
    const help = execFileSync(getExecutablePath('semfuse'), ['node', '--help'], { encoding: 'utf8' });
    const nodes = [...help.matchAll(/^ {2}(\w+) \[options\]/gm)].map(([, name]) => name);
    assert.deepEqual(readdirSync(getExecutablePath('')).sort(), [...nodes, 'semfuse'].sort());
    for (const name of ['live.launch.py', 'replay.launch.py', 'score.launch.py', 'semfuse.rviz', 'foxglove-live.json'])
      assert.ok(existsSync(join(prefix, 'share/semfuse/launch', name)), name);
  });

  it('map a recording, publish the grid, objects and tiles to rclpy, and save on SIGINT', async () => {
    const outputDirectory = join(createTempDirectory(), 'a run');
    const subscriber = startRclpy(
      `
      from nav_msgs.msg import OccupancyGrid
      from semfuse_msgs.msg import MapperStatus
      from sensor_msgs.msg import PointCloud2
      from visualization_msgs.msg import MarkerArray
      grids, objects = collect_messages(OccupancyGrid, '/semfuse/grid', LATCHED), collect_messages(MarkerArray, '/semfuse/objects', LATCHED)
      statuses = collect_messages(MapperStatus, '/semfuse/status', LATCHED)
      tiles = [collect_messages(PointCloud2, f'/semfuse/map/tile_{index:02}', LATCHED) for index in range(0, 64, 5)]
      wait_until('the outputs', lambda: grids and objects and statuses and statuses[-1].finished and any(tiles), 110)
      tile = next(filter(None, tiles))[-1]
      print_json([sorted(set(grids[-1].data)), objects[-1].markers[0].action, [field.name for field in tile.fields]])
      `,
      env,
    );
    const flags = ['--json', '--lossless', `--out=${outputDirectory}`, '--ros-args', '-p', 'model:=none'];
    const mapper = startJsonProcess(getExecutablePath('mapper'), flags, env);
    const player = startJsonProcess(getExecutablePath('player'), ['--frames=3', '--rate=max'], env);
    try {
      assert.deepEqual(await subscriber.readValue(), [[-1, 0, 100], 3, ['x', 'y', 'z', 'rgb']]);
      await waitUntil('the player to end', () => player.child.exitCode === 0);
      mapper.child.kill('SIGINT');
      assert.equal((await mapper.readValue()).tracked, 3);
      assert.ok(existsSync(join(outputDirectory, 'map.semfuse')));
    } finally {
      await Promise.all([subscriber, mapper, player].map(({ stop }) => stop()));
    }
  });
});
