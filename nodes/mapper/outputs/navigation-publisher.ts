import type { LabelSet } from '../../../core/labels/labels.js';
import { IDENTITY } from '../../../core/geometry/pose.js';
import { Throttle } from '../../../core/runtime/rate-limit.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import type { PoseGraph } from '../../../mapping/pose-graph/pose-graph.js';
import type { GridAndObjectBuilder } from '../../../mapping/grid-and-objects.js';
import { MapDeltaReader } from '../../../mapping/map-delta-reader.js';
import type { SurfelMapper } from '../../../mapping/mapper.js';
import { getBoxPose, type MapObject } from '../../../mapping/objects/instance-tracker.js';
import type { OccupancyGridMap } from '../../../mapping/occupancy/grid.js';
import { KeyframeDeltaReader } from '../../../mapping/occupancy/keyframe-delta-reader.js';
import type { GridSettings } from '../../../mapping/occupancy/settings.js';
import { toDetections, toObjectMarkers, type ObjectBox, type OccupancyGrid } from '../../../msgs/navigation.js';
import { toPoseMessage } from '../../../msgs/poses.js';
import type { Header } from '../../../msgs/standard.js';
import type { Bus } from '../../bus/bus.js';
import { hasRosInterfaces } from '../../bus/interfaces.js';
import { DETECTIONS_TOPIC, TOPICS } from '../../topics.js';
import { LazyWorker } from './lazy-worker.js';

const MIN_INTERVAL_MS = 1000;
const CHUNK_READ_INTERVAL_MS = 2000;
/** Maximum fraction of one core spent on each of the grid and the objects, at any map size. */
const MAX_DUTY_CYCLE = 0.05;
const MAX_NEW_KEYFRAMES_PER_UPDATE = 16;
const UNKNOWN_GRID: OccupancyGridMap = {
  cellM: 1,
  originM: [0, 0],
  floorZM: 0,
  width: 1,
  height: 1,
  costs: Int8Array.of(-1),
};

function toGridMessage(
  header: Header,
  { cellM, originM, floorZM, width, height, costs }: OccupancyGridMap,
): OccupancyGrid {
  const origin = toPoseMessage({ ...IDENTITY, translation: [...originM, floorZM] });
  return { header, info: { map_load_time: header.stamp, resolution: cellM, width, height, origin }, data: costs };
}

function toBoxedObject({ id, label, confidence, box }: MapObject, { classes }: LabelSet): ObjectBox {
  return {
    id,
    labelClass: classes.find((kind) => kind.id === label)!,
    confidence,
    pose: getBoxPose(box),
    sizeM: box.sizeM,
  };
}

/** A computation over the entire map. It reruns only when its inputs have changed and its throttle allows. */
class ThrottledComputation {
  #lastInputKey: string | undefined;
  readonly #throttle = new Throttle({ minIntervalMs: MIN_INTERVAL_MS, maxDutyCycle: MAX_DUTY_CYCLE });

  async runIfStale(inputKey: string, isForced: boolean, compute: () => Promise<void>): Promise<void> {
    if (inputKey === this.#lastInputKey || !(isForced || this.#throttle.isReady)) return;
    this.#lastInputKey = inputKey;
    await this.#throttle.run(compute);
  }
}

/** Publishes the occupancy grid and the objects, each only while it has subscribers. */
export class NavigationPublisher {
  readonly #publishers;
  readonly #worker: LazyWorker<GridAndObjectBuilder>;
  readonly #computations = { grid: new ThrottledComputation(), objects: new ThrottledComputation() };
  readonly #keyframeReader = new KeyframeDeltaReader();
  #mapState: { graph: PoseGraph; reader: MapDeltaReader } | undefined;
  #revision = 0;
  #hasGrid = false;

  constructor(
    bus: Bus,
    private readonly mapper: SurfelMapper,
    private readonly labelSet: LabelSet,
    reporter: Reporter,
  ) {
    this.#publishers = {
      grid: bus.advertise(TOPICS.grid),
      objects: bus.advertise(TOPICS.objects),
      detections: hasRosInterfaces('vision_msgs') ? bus.advertise(DETECTIONS_TOPIC) : undefined,
    };
    this.#worker = new LazyWorker(
      new URL('../../../mapping/grid-and-objects.worker.js', import.meta.url),
      'the grid and the objects',
      reporter,
    );
  }

  async publishChanges(header: Header, settings: GridSettings, isFinal: boolean): Promise<void> {
    const { mapper, labelSet } = this;
    const { grid, objects, detections } = this.#publishers;
    const gridSubscriberCount = grid.getSubscriberCount();
    const objectSubscriberCount = objects.getSubscriberCount() + (detections?.getSubscriberCount() ?? 0);
    if (gridSubscriberCount + objectSubscriberCount === 0) return;
    await this.#worker.runIfIdle(isFinal, async () => {
      const { graph, instanceTracker } = mapper;
      const isNewMap = this.#mapState?.graph !== graph;
      if (isNewMap) this.#mapState = { graph, reader: new MapDeltaReader(mapper, CHUNK_READ_INTERVAL_MS) };
      const { reader } = this.#mapState!;
      const changes = await reader.readChangedChunks(isFinal);
      const keyframes = gridSubscriberCount > 0 ? graph.getKeyframes(graph.mainSubmapId) : [];
      return async (call) => {
        if (isNewMap) await call((builder) => builder.clear());
        const keyframeUpdates = await this.#keyframeReader.readUpdates(
          keyframes,
          isFinal ? Infinity : MAX_NEW_KEYFRAMES_PER_UPDATE,
        );
        if (isNewMap || changes.size + keyframeUpdates.length > 0) this.#revision++;
        if (changes.size + keyframeUpdates.length > 0)
          await call((builder) => builder.update(changes, keyframeUpdates));
        // A partially read map would show free space in place of walls that are not yet read.
        if (!reader.isComplete) return;
        // The subscriber count is part of the input key, since a new volatile subscriber does not receive the latched
        // message.
        if (gridSubscriberCount > 0 && keyframes.every((keyframe) => this.#keyframeReader.hasRead(keyframe))) {
          await this.#computations.grid.runIfStale(
            JSON.stringify([this.#revision, gridSubscriberCount, settings, header.frame_id]),
            isFinal,
            async () => {
              const ids = keyframes.map(({ id }) => id);
              const builtGrid = await call((builder) => builder.buildGrid(ids, labelSet, settings));
              if (builtGrid || this.#hasGrid) grid.publish(toGridMessage(header, builtGrid ?? UNKNOWN_GRID));
              this.#hasGrid = !!builtGrid;
            },
          );
        }
        if (objectSubscriberCount === 0) return;
        await this.#computations.objects.runIfStale(
          [this.#revision, objectSubscriberCount, header.frame_id].join(),
          isFinal,
          async () => {
            const trackedObjects = instanceTracker.assignIds(await call((builder) => builder.findObjects(labelSet)));
            const boxedObjects = trackedObjects
              .sort((a, b) => a.id - b.id)
              .map((object) => toBoxedObject(object, labelSet));
            objects.publish(toObjectMarkers(header, boxedObjects));
            detections?.publish(toDetections(header, boxedObjects));
          },
        );
      };
    });
  }

  close(): Promise<void> {
    return this.#worker.close();
  }
}
