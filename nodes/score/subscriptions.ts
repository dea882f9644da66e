import type { UserError } from '../../core/runtime/errors.js';
import { LABEL_SETS, type LabelSet } from '../../core/labels/labels.js';
import type { MapperStatus } from '../../msgs/semfuse.js';
import type { Path, PointCloud2, PoseStamped } from '../../msgs/standard.js';
import type { Bus } from '../bus/bus.js';
import { TOPICS } from '../topics.js';
import { createCloudListeners, subscribeToExternalTopic, createPoseListeners } from './external-topics.js';
import type { ScorerSettings } from './settings.js';

export interface ScorerInputs {
  groundTruthPath?: Path;
  groundTruthSurface?: PointCloud2;
  path?: Path;
  /** The latest pose from a mapper that publishes individual poses. */
  pose?: PoseStamped;
  map?: PointCloud2;
  /** True if semfuse's mapper had fused no labels when it published `map`. */
  isMapUnlabeled?: boolean;
  /** The empty string if semfuse's mapper does not label, or has not yet published its custom label set. */
  mapLabelSet?: LabelSet | '';
  offlineMap?: PointCloud2;
  offlineLabelSet?: LabelSet | '';
}

/**
 * The scorer's subscriptions: the ground truth, and either semfuse's mapper and labeler or the configured external
 * topics.
 */
export class ScorerSubscriptions {
  /** The latest message of each input. */
  readonly latest: ScorerInputs = {};
  /** Individual poses that the scorer has not yet consumed. */
  readonly newPoses: PoseStamped[] = [];
  status: MapperStatus | undefined;
  isSubscribedToMap = false;

  #isSubscribedToPath = false;
  readonly #unsubscribers: (() => void)[] = [];

  constructor(
    private readonly bus: Bus,
    private readonly topics: Pick<ScorerSettings, 'poseTopic' | 'cloudTopic'>,
    private readonly onUpdate: () => void,
    onError: (error: UserError) => void,
  ) {
    const { poseTopic, cloudTopic } = topics;
    const unsubscribers = this.#unsubscribers;
    const onPose = (pose: PoseStamped) => {
      this.newPoses.push(pose);
      this.#updateInputs({ pose });
    };
    const poses = createPoseListeners(onPose, (path) => this.#updateInputs({ path }));
    const clouds = createCloudListeners((map) => this.#updateInputs({ map }));
    if (poseTopic) unsubscribers.push(subscribeToExternalTopic(bus, poseTopic, poses, onError));
    if (cloudTopic) unsubscribers.push(subscribeToExternalTopic(bus, cloudTopic, clouds, onError));
    if (!this.isExternal) this.#subscribeToSemfuseNodes();
    unsubscribers.push(
      bus.subscribe(TOPICS.truthPath, (groundTruthPath) => this.#updateInputs({ groundTruthPath })),
      bus.subscribe(TOPICS.truthSurface, (groundTruthSurface) => this.#updateInputs({ groundTruthSurface })),
    );
  }

  get isExternal(): boolean {
    return !!(this.topics.poseTopic ?? this.topics.cloudTopic);
  }

  /** Returns the subscribed topics on which no message has been received. */
  listSilentTopics(): string[] {
    const { poseTopic, cloudTopic } = this.isExternal
      ? this.topics
      : { poseTopic: TOPICS.path.name, cloudTopic: this.isSubscribedToMap ? TOPICS.map.name : undefined };
    const { groundTruthPath, groundTruthSurface, path, pose, map } = this.latest;
    return [
      poseTopic && !groundTruthPath && TOPICS.truthPath.name,
      cloudTopic && !groundTruthSurface && TOPICS.truthSurface.name,
      !path && !pose && (this.isExternal || this.#isSubscribedToPath) && poseTopic,
      !map && cloudTopic,
    ].flatMap((name) => (name ? this.bus.resolveName(name) : []));
  }

  close(): void {
    for (const dispose of this.#unsubscribers.splice(0)) dispose();
  }

  #subscribeToSemfuseNodes(): void {
    const { bus, latest } = this;
    // A label set's name and its classes arrive on two topics, in either order.
    const labelSetParts = { mapLabelSet: {}, offlineLabelSet: {} } as Record<
      'mapLabelSet' | 'offlineLabelSet',
      { name?: string; customSet?: LabelSet }
    >;
    const updateLabelSet = (
      input: keyof typeof labelSetParts,
      update: typeof labelSetParts.mapLabelSet,
      isForced = false,
    ) => {
      const { name, customSet } = Object.assign(labelSetParts[input], update);
      const labelSet = [...Object.values(LABEL_SETS), customSet].find((candidate) => candidate?.name === name) ?? '';
      if (name !== undefined && (isForced || labelSet !== latest[input])) this.#updateInputs({ [input]: labelSet });
    };
    this.#unsubscribers.push(
      bus.subscribe(TOPICS.status, (status) => {
        this.status = status;
        updateLabelSet('mapLabelSet', { name: status.label_set }, status.finished);
      }),
      bus.subscribe(TOPICS.classes, (customSet) => updateLabelSet('mapLabelSet', { customSet })),
      bus.subscribe(TOPICS.offlineMap, (offlineMap) => this.#updateInputs({ offlineMap })),
      bus.subscribe(TOPICS.labeler, ({ label_set: name }) => updateLabelSet('offlineLabelSet', { name })),
      bus.subscribe(TOPICS.offlineClasses, (customSet) => updateLabelSet('offlineLabelSet', { customSet })),
    );
  }

  #updateInputs(update: ScorerInputs): void {
    Object.assign(this.latest, update);
    this.#subscribeToPathIfNeeded();
    this.#subscribeToMapIfNeeded();
    this.onUpdate();
  }

  /**
   * The mapper's path grows without bound, so it is subscribed to only once there is ground truth to score it against.
   */
  #subscribeToPathIfNeeded(): void {
    if (this.isExternal || this.#isSubscribedToPath || !(this.latest.groundTruthPath ?? this.latest.groundTruthSurface))
      return;
    this.#isSubscribedToPath = true;
    this.#unsubscribers.push(this.bus.subscribe(TOPICS.path, (path) => this.#updateInputs({ path })));
  }

  /** The complete map is expensive to publish, so it is subscribed to only when it can be scored. */
  #subscribeToMapIfNeeded(): void {
    const { groundTruthSurface, path, mapLabelSet } = this.latest;
    if (this.isExternal || this.isSubscribedToMap || !groundTruthSurface) return;
    const isRemapped = path && !this.status && this.bus.getPublisherCount(TOPICS.status) === 0;
    if (!mapLabelSet && !isRemapped) return;
    this.isSubscribedToMap = true;
    const handleMap = (map: PointCloud2) => this.#updateInputs({ map, isMapUnlabeled: this.status?.labelled === 0 });
    this.#unsubscribers.push(this.bus.subscribe(TOPICS.map, handleMap));
  }
}
