import { BagWriter } from '../bags/rosbag/writer.js';
import { getErrorMessage } from '../core/runtime/errors.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { getMessageStampS } from '../msgs/stamps.js';
import type { Header } from '../msgs/standard.js';
import type { Bus, Topic } from './bus/bus.js';
import { TOPICS } from './topics.js';

/**
 * Minimum interval between recorded paths. Each contains the entire trajectory, so recording all would take quadratic
 * space.
 */
const PATH_INTERVAL_S = 2;

/** Records the mapper's and the scorer's output to a bag: map tiles during the run, and the complete map at the end. */
export class Recorder {
  readonly #bus: Bus;
  readonly #bag: BagWriter;
  readonly #reporter: Reporter;
  readonly #unsubscribers: (() => void)[] = [];
  /** By topic name, a function that writes the latest message skipped by rate limiting. */
  readonly #deferredWrites = new Map<string, () => void>();
  /** By topic, label sets that have no stamp and are written with the next message's stamp. */
  readonly #unstamped = new Map<Topic<LabelSet>, LabelSet>();
  #hasPoses = false;
  #closePromise: Promise<void> | undefined;

  static async start(bus: Bus, path: string, overwrite: boolean, reporter: Reporter): Promise<Recorder> {
    return new Recorder(bus, await BagWriter.create(path, overwrite, { isUnique: true }), reporter);
  }

  private constructor(bus: Bus, bag: BagWriter, reporter: Reporter) {
    this.#bus = bus;
    this.#bag = bag;
    this.#reporter = reporter;
    const { odom, tiles, labelImage, camera, metrics, path, alignedTruthPath, tf, status, player, map } = TOPICS;
    const unthrottledTopics: Topic<{ header: Header }>[] = [odom, ...tiles, labelImage, camera, metrics];
    unthrottledTopics.push(TOPICS.labelImageJpeg, TOPICS.offlineView, TOPICS.offlineMetrics);
    for (const topic of unthrottledTopics) this.#recordTopic(topic);
    for (const topic of [path, alignedTruthPath]) this.#recordTopic(topic, PATH_INTERVAL_S);
    this.#unsubscribers.push(
      ...[TOPICS.classes, TOPICS.offlineClasses].map((topic) =>
        bus.subscribe(topic, (labelSet) => this.#unstamped.set(topic, labelSet)),
      ),
      bus.subscribe(
        tf,
        (message) =>
          message.transforms.length > 0 && this.#writeMessage(tf, getMessageStampS(message.transforms[0]), message),
      ),
      // Before the first frame a status has stamp 0, which would set the bag's start time to 1970.
      bus.subscribe(
        status,
        (message) => message.frames > 0 && this.#writeMessage(status, getMessageStampS(message), message),
      ),
      bus.subscribe(odom, () => (this.#hasPoses = true)),
      bus.subscribe(player, ({ finished }) => finished && this.#recordTopic(map, Infinity)),
    );
  }

  async finish(): Promise<void> {
    for (const write of this.#deferredWrites.values()) write();
    this.#unsubscribeAll();
    await this.#bag.finish();
  }

  /** Call when a run fails. The recording is not reproducible, so it is kept at its temporary path. */
  async retainPartialBag(): Promise<void> {
    this.#unsubscribeAll();
    if (this.#closePromise || !this.#hasPoses) return;
    await (this.#closePromise = this.#bag
      .closeAndRetainStaging()
      .then((temporaryPath) => this.#reporter.warn(`the partial recording is in ${temporaryPath}`)));
  }

  /** Must always be called. Deletes the bag unless it was finished or retained. */
  close(): Promise<void> {
    this.#unsubscribeAll();
    return (this.#closePromise ??= this.#bag.close());
  }

  #unsubscribeAll(): void {
    for (const unsubscribe of this.#unsubscribers.splice(0)) unsubscribe();
  }

  #recordTopic<Message extends { header: Header }>(topic: Topic<Message>, minIntervalS = 0): void {
    let lastS: number | undefined;
    const handleMessage = (message: Message): void => {
      const stampS = getMessageStampS(message);
      const write = (): void => {
        lastS = stampS;
        this.#deferredWrites.delete(topic.name);
        this.#writeMessage(topic, stampS, message);
      };
      if (minIntervalS < Infinity && (lastS === undefined || Math.abs(stampS - lastS) >= minIntervalS)) write();
      else this.#deferredWrites.set(topic.name, write);
    };
    this.#unsubscribers.push(this.#bus.subscribe(topic, handleMessage));
  }

  #writeMessage<Message>(topic: Topic<Message>, stampS: number, message: Message): void {
    for (const [classes, labelSet] of this.#unstamped) this.#bag.add(classes, stampS, labelSet);
    this.#unstamped.clear();
    this.#bag.add(topic, stampS, message);
    this.#bag.flush().catch((error: unknown) => this.#abortRecording(error));
  }

  /**
   * Deletes the bag after a write error, to free disk space for the map. `finish` rejects later, after the map is
   * saved.
   */
  #abortRecording(error: unknown): void {
    if (this.#closePromise) return;
    this.#reporter.warn(`${getErrorMessage(error)}; the recording is aborted, and mapping continues`);
    this.close().catch(() => {});
  }
}
