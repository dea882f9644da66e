import type { Frame } from '../../../core/geometry/frame.js';
import { createLabelPalette, type LabelSet } from '../../../core/labels/labels.js';
import type { Vec3 } from '../../../core/geometry/pose.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import type { Segmentation } from '../../../core/labels/segmentation.js';
import { getMapFromCamera, type PoseGraph } from '../../../mapping/pose-graph/pose-graph.js';
import type { SurfelMapper } from '../../../mapping/mapper.js';
import { parseClassCosts } from '../../../mapping/occupancy/settings.js';
import { toPointCloud } from '../../../msgs/clouds.js';
import { toTrajectoryMarker } from '../../../msgs/navigation.js';
import { toPath } from '../../../msgs/poses.js';
import { toHeader } from '../../../msgs/stamps.js';
import type { Header } from '../../../msgs/standard.js';
import type { Bus } from '../../bus/bus.js';
import type { MapperSettings } from '../../settings.js';
import { TOPICS } from '../../topics.js';
import type { MapVersion } from '../map-version.js';
import { ThrottledPublisher } from '../throttled-publisher.js';
import { LabelImagePublisher } from './label-image-publisher.js';
import { NavigationPublisher } from './navigation-publisher.js';
import { outputSettings, type OutputSettings } from './settings.js';
import { TilePublisher } from './tile-publisher.js';

const MIN_INTERVAL_MS = { map: 2000, trail: 500, path: 250 };
const TRAIL = { points: 1000, stride: 6 };

type Settings = Partial<OutputSettings> & Pick<MapperSettings, 'mapFrame'>;

/**
 * Returns the map-frame positions of the latest frame and of every `TRAIL.stride`-th earlier one in the main submap,
 * newest first.
 */
function getTrailPositions({ frames, mainSubmapId }: PoseGraph): Vec3[] {
  const indices = [frames.length - 1];
  const newest = frames.length - 1 - ((frames.length - 1) % TRAIL.stride);
  for (let index = newest; index >= 0 && indices.length < TRAIL.points; index -= TRAIL.stride) indices.push(index);
  return indices.flatMap((index) =>
    frames[index]?.anchor.submapId === mainSubmapId ? [getMapFromCamera(frames[index]).translation] : [],
  );
}

/**
 * Publishes the trajectory, the map and its labels. Expensive messages are created only for topics with subscribers.
 */
export class MapPublisher {
  readonly #mapper: SurfelMapper;
  readonly #palette: Uint8Array;
  readonly #publishers;
  readonly #labels: LabelImagePublisher;
  readonly #tiles: TilePublisher;
  readonly #navigation: NavigationPublisher;
  /** Read for each message, because `mapFrame` is renamed if another node publishes a frame with that name. */
  readonly #frameNames: Pick<Settings, 'mapFrame'>;
  #settings: OutputSettings;

  constructor(bus: Bus, mapper: SurfelMapper, labelSet: LabelSet, settings: Settings, reporter: Reporter) {
    this.#mapper = mapper;
    this.#frameNames = settings;
    this.#palette = createLabelPalette(labelSet);
    this.#publishers = {
      map: new ThrottledPublisher(bus.advertise(TOPICS.map), MIN_INTERVAL_MS.map),
      trail: new ThrottledPublisher(bus.advertise(TOPICS.trail), MIN_INTERVAL_MS.trail),
      path: new ThrottledPublisher(bus.advertise(TOPICS.path), MIN_INTERVAL_MS.path),
    };
    this.#labels = new LabelImagePublisher(bus, this.#palette);
    this.#tiles = new TilePublisher(bus, mapper, reporter);
    this.#navigation = new NavigationPublisher(bus, mapper, labelSet, reporter);

    const validateSettings = (next: OutputSettings) => (parseClassCosts(next.costs, labelSet), next);
    this.#settings = validateSettings(outputSettings.parse(settings));
    const setters = Object.keys(outputSettings.shape).map(
      (key) =>
        [key, (value: unknown) => (this.#settings = validateSettings({ ...this.#settings, [key]: value }))] as const,
    );
    bus.parameters.declareParameters(outputSettings, this.#settings, Object.fromEntries(setters));
    bus.advertise(TOPICS.classes).publish(labelSet);
  }

  publishLabels(header: Header, { color }: Frame, segmentation: Segmentation): void {
    this.#labels.publish(header, color, segmentation);
  }

  /**
   * Publishes the topics that are due; call between frames. With `isFinal`, ignores the rate limits and resolves when all
   * topics are current.
   */
  async publishChanges(
    { headerStampS, revision }: Pick<MapVersion, 'headerStampS' | 'revision'>,
    isFinal = false,
  ): Promise<void> {
    const [mapper, settings] = [this.#mapper, this.#settings];
    const header = toHeader(headerStampS, this.#frameNames.mapFrame);
    await this.#publishers.path.publishIfDue(revision, () => toPath(header, mapper.getTrajectory()), isFinal);
    this.#labels.publishOverlay();
    await this.#publishers.trail.publishIfDue(
      revision,
      () => toTrajectoryMarker(header, getTrailPositions(mapper.graph)),
      isFinal,
    );
    await this.#publishers.map.publishIfDue(
      revision,
      async () => toPointCloud(header, await mapper.readCloud(), this.#palette),
      isFinal,
    );
    await this.#tiles.publishChanges(header, settings.mapColors === 'labels' ? this.#palette : undefined, isFinal);
    await this.#navigation.publishChanges(header, settings, isFinal);
  }

  async close(): Promise<void> {
    await Promise.all([this.#tiles.close(), this.#navigation.close()]);
  }
}
