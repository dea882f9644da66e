// Opens the nodes' sources, backends and servers from a command's settings, and logs what was opened.
import { fileURLToPath } from 'node:url';
import { openSource } from '../../bags/open.js';
import type { Source } from '../../bags/source.js';
import { openDevice } from '../../compute/gpu/device.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { openBackends } from '../../pipeline/backends.js';
import { selectMapToLoad } from '../../pipeline/saved-maps.js';
import { REMOTE_MODEL } from '../../pipeline/settings.js';
import type { Bus } from '../bus/bus.js';
import { startFoxgloveServer, type FoxgloveServer } from '../foxglove/server.js';
import type { FoxgloveSettings } from '../foxglove/settings.js';
import { MapperNode } from '../mapper/node.js';
import type { MapperSettings, PlayerSettings } from '../settings.js';

export async function openPlayerSource(
  path: string | undefined,
  settings: Omit<PlayerSettings, 'clock'>,
  reporter: Reporter,
): Promise<Source> {
  const source =
    path === undefined
      ? await (await import('../../bags/simulator/room/room.js')).openGeneratedRoom(await openDevice(settings.device))
      : await openSource(path, { ...settings, depthUnitsPerM: settings.depthScale }, reporter);
  const { width, height } = source.camera;
  reporter.info(`Source:   ${source.kind}, ${source.stampsS.length} frames of ${width} x ${height}`);
  return source;
}

export async function openMapperBackends(
  settings: Pick<MapperSettings, 'device' | 'model' | 'classes'>,
  reporter: Reporter,
) {
  const model = settings.model === REMOTE_MODEL ? 'none' : settings.model;
  // If the user named the model, a failure is an error, so that they can correct the name before a long run.
  const backends = await openBackends({ ...settings, model }, reporter, { isNetworkOptional: model === 'default' });
  const { device, segmenter } = backends;
  reporter.info(`Kernels:  ${device.description}`);
  if (segmenter) reporter.info(`${segmenter.modelSummary}\nNetwork:  ${segmenter.description}`);
  return backends;
}

export async function startMapper(bus: Bus, settings: MapperSettings, reporter: Reporter): Promise<MapperNode> {
  const load = settings.load && (await selectMapToLoad(settings.load, settings, reporter));
  const { device, segmenter } = await openMapperBackends(settings, reporter);
  return MapperNode.start(bus, device, segmenter, { ...settings, load }, reporter);
}

export async function serveFoxglove(
  bus: Bus,
  settings: FoxgloveSettings & { then?: string },
  reporter: Reporter,
  layoutName: 'live' | 'layout' = 'layout',
): Promise<FoxgloveServer> {
  const server = await startFoxgloveServer(bus, settings, reporter);
  reporter.info(`Foxglove: ${server.appUrl}`);
  const layout = `../../../launch/foxglove-${settings.then ? 'offline' : layoutName}.json`;
  reporter.info(`Layout:   ${fileURLToPath(new URL(layout, import.meta.url))} (import it once)`);
  return server;
}
