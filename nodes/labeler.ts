import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Device } from '../compute/gpu/device.js';
import type { MapCloud } from '../core/geometry/cloud.js';
import { getErrorMessage, UserError } from '../core/runtime/errors.js';
import { JobQueue } from '../core/runtime/job-queue.js';
import { createLabelPalette } from '../core/labels/labels.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { startWorker } from '../core/runtime/worker.js';
import type { MapTiler } from '../mapping/tiles/tiler.js';
import { toColoredCloud, toPointCloud } from '../msgs/clouds.js';
import type { LabelerStatus, MapperStatus } from '../msgs/semfuse.js';
import type { TriggerResponse } from '../msgs/services.js';
import { toHeader } from '../msgs/stamps.js';
import { runOfflineMethod, type OfflineLabels } from '../pipeline/offline-labeling.js';
import { readSavedScene } from '../pipeline/saved-scene.js';
import { SYNTHETIC_WEIGHTS, getThreadCount, type MethodSettings } from '../offline/settings.js';
import type { Bus } from './bus/bus.js';
import { FRAME_IDS, SERVICES, TOPICS } from './topics.js';

export interface OfflineLabeledMap extends OfflineLabels {
  readonly mapPath: string;
}

const toTriggerResponse = (operation: Promise<string>): Promise<TriggerResponse> =>
  operation.then(
    (message) => ({ success: true, message }),
    (error: unknown) => ({ success: false, message: getErrorMessage(error) }),
  );

/**
 * Downsamples and colors `cloud` in the same way as the mapper's tiles, so that the two differ only in their labels.
 */
async function createDisplayCloud(cloud: MapCloud, palette: Uint8Array): Promise<Uint32Array> {
  const worker = startWorker<MapTiler>(new URL('../mapping/tiles/tiler.worker.js', import.meta.url));
  try {
    await worker.call((tiler) => tiler.update(new Map([[0, cloud]])));
    const tiles = await worker.call((tiler) => tiler.takeTiles({ palette, cameraM: [0, 0, 0], maxBytes: Infinity }));
    return new Uint32Array(await new Blob([...tiles.values()] as Uint32Array<ArrayBuffer>[]).arrayBuffer());
  } finally {
    await worker.close();
  }
}

/** Labels the mapper's map with an offline method, one map at a time, and publishes the result. */
export class LabelerNode {
  readonly #bus: Bus;
  readonly #device: Device;
  readonly #settings: MethodSettings;
  readonly #reporter: Reporter;
  readonly #publishers;
  readonly #disposers: (() => void)[] = [];
  #status: LabelerStatus;
  #mapperStatus: MapperStatus | undefined;
  readonly #jobs = new JobQueue();
  /** One controller for each running or queued labeling job. */
  readonly #abortControllers = new Set<AbortController>();

  constructor(bus: Bus, device: Device, settings: MethodSettings, reporter: Reporter) {
    this.#bus = bus;
    this.#device = device;
    this.#settings = settings;
    this.#reporter = reporter;
    this.#publishers = {
      map: bus.advertise(TOPICS.offlineMap),
      view: bus.advertise(TOPICS.offlineView),
      classes: bus.advertise(TOPICS.offlineClasses),
      status: bus.advertise(TOPICS.labeler),
    };
    const [{ method }, untrained] = [settings, settings.weights === SYNTHETIC_WEIGHTS];
    const header = toHeader(0, FRAME_IDS.map);
    this.#status = { header, state: 'waiting', method, detail: '', label_set: '', untrained };
    this.#updateStatus({});
    this.#disposers.push(bus.subscribe(TOPICS.status, (status) => (this.#mapperStatus = status)));
  }

  /**
   * Serves the label service and, with `atEnd`, also labels whenever a recording ends. `saveResult` saves a result and
   * returns a message with its path.
   */
  serveRequests(atEnd: boolean, saveResult?: (labeledMap: OfflineLabeledMap) => Promise<string>): void {
    const labelAndSave = async (): Promise<string> => {
      const labeledMap = await this.labelMap();
      const summary = `Labeled ${labeledMap.labels.length} points with ${this.#status.detail}.`;
      const message = saveResult ? `${summary} ${await saveResult(labeledMap)}` : summary;
      this.#reporter.info(message);
      return message;
    };
    const busyResponse = { success: false, message: 'a map is already being labeled' };
    this.#disposers.push(
      this.#bus.advertiseService(SERVICES.label, () =>
        this.#abortControllers.size > 0 ? busyResponse : toTriggerResponse(labelAndSave()),
      ),
    );
    if (!atEnd) return;

    let hasEnded = false;
    const onStatus = ({ finished }: MapperStatus): void => {
      if (finished && !hasEnded)
        labelAndSave().catch((error) => this.#reporter.warn(`cannot label: ${getErrorMessage(error)}`));
      hasEnded = finished;
    };
    this.#disposers.push(this.#bus.subscribe(TOPICS.status, onStatus));
  }

  /**
   * Labels the map file `mapPath`, which by default is requested from the mapper. Aborts earlier jobs, whose maps are
   * outdated.
   */
  labelMap(mapPath?: string): Promise<OfflineLabeledMap> {
    this.abortJobs();
    const controller = new AbortController();
    this.#abortControllers.add(controller);
    return this.#jobs.add(() =>
      this.#runLabelingJob(mapPath, controller.signal)
        .catch((error: unknown) => {
          this.#updateStatus({ state: 'failed', detail: getErrorMessage(error) });
          throw error;
        })
        .finally(() => this.#abortControllers.delete(controller)),
    );
  }

  /** Aborts all jobs, so that pending `label` calls reject promptly. */
  abortJobs(): void {
    for (const controller of this.#abortControllers) controller.abort();
  }

  async close(): Promise<void> {
    for (const dispose of this.#disposers) dispose();
    this.abortJobs();
    await this.#jobs.waitUntilIdle();
  }

  async #requestMapPath(): Promise<string> {
    // A latched status can arrive before the mapper's services are discovered.
    const isServed = () => this.#bus.listServiceNames().includes(this.#bus.resolveName(SERVICES.mapFile.name));
    for (let attempt = 0; attempt < 20 && !isServed(); attempt++) await sleep(100);
    const { success, message } = await this.#bus.callService(SERVICES.mapFile, {});
    if (!success) throw new UserError(message);
    if (existsSync(message)) return message;
    throw new UserError(
      `the mapper's map file ${message} does not exist on this machine; start the labeler on the mapper's machine`,
    );
  }

  async #runLabelingJob(providedPath: string | undefined, signal: AbortSignal): Promise<OfflineLabeledMap> {
    this.#updateStatus({ state: 'labelling', detail: 'reading the map' });
    const mapPath = providedPath ?? (await this.#requestMapPath());
    const header = this.#mapperStatus?.header ?? this.#status.header;
    const scene = await readSavedScene(this.#device, mapPath, this.#reporter);
    const maxThreads = getThreadCount(this.#settings);
    const threads = this.#mapperStatus?.finished ? maxThreads : Math.ceil(maxThreads / 2);
    const reporter: Reporter = {
      info: (message) => this.#reporter.info(message),
      warn: (message) => this.#reporter.warn(message),
      progress: (task, done, total, detail) => {
        this.#updateStatus({ detail: `${task} ${Math.round((100 * done) / total)} %` });
        // The mapper's progress bar occupies the terminal until the mapper finishes.
        if (this.#mapperStatus?.finished) this.#reporter.progress(task, done, total, detail);
      },
    };

    const result = await runOfflineMethod(scene, { ...this.#settings, threads }, reporter, signal);
    const { cloud, seconds } = result;
    const palette = createLabelPalette(result.labelSet);
    this.#publishers.classes.publish(result.labelSet);
    this.#publishers.view.publish(toColoredCloud(header, await createDisplayCloud(cloud, palette)));
    this.#publishers.map.publish(toPointCloud(header, cloud, palette));
    const method = `${this.#settings.method}${result.untrained ? ' (untrained)' : ''}`;
    const detail = `${method} in ${seconds.toFixed(1)} s`;
    this.#updateStatus({ header, state: 'labelled', detail, label_set: result.labelSet.name });
    return { ...result, mapPath };
  }

  #updateStatus(update: Partial<LabelerStatus>): void {
    this.#publishers.status.publish((this.#status = { ...this.#status, ...update }));
  }
}
