import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { StoredMap } from '../../mapping/storage/map-file.js';
import type { TriggerResponse } from '../../msgs/services.js';
import type { MappingSession } from '../../pipeline/session.js';
import { NamedMaps } from '../../pipeline/named-maps.js';
import type { RunOutput } from '../../pipeline/run-output.js';
import type { Bus, Service } from '../bus/bus.js';
import type { MapperSettings } from '../settings.js';
import { PLAYBACK, SERVICES } from '../topics.js';

/** Name of the map that the `save` service writes and the `load` service reads. */
const LAST_SAVED_MAP_NAME = 'last-saved';
/** The mapper is considered idle if it processes no frame for this long. */
const IDLE_TIMEOUT_MS = 300;

/** The members of `MapperNode` that the control services use. */
interface ControlledMapper {
  readonly session: MappingSession;
  readonly settings: MapperSettings;
  paused: boolean;
  enqueue<Result>(job: () => Promise<Result>): Promise<Result>;
  replaceMap(saved?: StoredMap): Promise<void>;
  publishStatus(): void;
}

/**
 * Serves the mapper's control services, which access only the run directory and the maps directory. Returns a function
 * that removes them.
 */
export function advertiseControlServices(
  bus: Bus,
  node: ControlledMapper,
  output: RunOutput,
  reporter: Reporter,
): () => void {
  const { session, settings } = node;
  const { directory } = output;
  const maps = new NamedMaps(session, settings.maps ?? directory.namedMapsPath);

  /**
   * Backs up the current map first, because the next checkpoint overwrites its only copy. Returns a suffix for the
   * response message.
   */
  async function replaceMap(saved?: StoredMap): Promise<string> {
    const backupPath = await maps.backUpMap();
    await node.replaceMap(saved);
    return backupPath ? ` The previous map is saved as ${backupPath}` : '';
  }

  async function loadMap(name: string): Promise<string> {
    const { path, map } = await maps.readMap(name);
    return `Loaded ${path}; relocalizing the camera in it.${await node.enqueue(() => replaceMap(map))}`;
  }

  /** The caller reads the run directory itself, so an earlier run there is replaced now. */
  const saveRunDirectory = () => node.enqueue(() => session.saveResults(output).then(() => output.commit()));

  /**
   * Returns the map file's path. The map is saved first if the mapper is idle or has no checkpoint; otherwise the file
   * is the last checkpoint.
   */
  async function getMapFilePath(): Promise<string> {
    const { frameCount, surfelCount } = session.getStatistics();
    if (surfelCount === 0) throw new UserError('nothing is mapped yet');
    await sleep(IDLE_TIMEOUT_MS);
    const hasCheckpoint = !output.isStaging && directory.hasMap;
    if (session.getStatistics().frameCount === frameCount || !hasCheckpoint) await saveRunDirectory();
    return resolve(directory.mapPath);
  }

  async function setPaused(paused: boolean): Promise<string> {
    node.paused = paused;
    node.publishStatus();
    const playerService = paused ? PLAYBACK.pause : PLAYBACK.resume;
    if (bus.listServiceNames().includes(bus.resolveName(playerService.name))) await bus.callService(playerService, {});
    return paused ? 'Mapping is paused.' : 'Mapping is resumed.';
  }

  const advertiseService = <Request>(
    service: Service<Request, TriggerResponse>,
    handler: (request: Request) => string | Promise<string>,
  ) =>
    bus.advertiseService(service, async (request) => {
      try {
        const message = await handler(request);
        if (service.name !== SERVICES.mapFile.name) reporter.info(message);
        return { success: true, message };
      } catch (error) {
        return { success: false, message: getErrorMessage(error) };
      }
    });

  const disposers = [
    advertiseService(SERVICES.pause, () => setPaused(true)),
    advertiseService(SERVICES.resume, () => setPaused(false)),
    advertiseService(SERVICES.reset, () =>
      node.enqueue(async () => {
        if (settings.localise) throw new UserError('the map cannot be reset: --localise makes it read-only');
        return `Started a new map.${await replaceMap()}`;
      }),
    ),
    advertiseService(SERVICES.save, async () => {
      const path = await node.enqueue(() => maps.saveMap(LAST_SAVED_MAP_NAME, true));
      await saveRunDirectory();
      return `Saved the run directory ${directory.path}, and the map as ${path}`;
    }),
    advertiseService(SERVICES.mapFile, getMapFilePath),
    advertiseService(SERVICES.load, () => loadMap(LAST_SAVED_MAP_NAME)),
    advertiseService(
      SERVICES.saveMap,
      async ({ name }) => `Saved ${await node.enqueue(() => maps.saveMap(name, settings.overwrite))}`,
    ),
    advertiseService(SERVICES.loadMap, ({ name }) => loadMap(name)),
  ];
  return () => disposers.forEach((dispose) => dispose());
}
