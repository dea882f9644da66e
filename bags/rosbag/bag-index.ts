import { isUserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { TransformTree } from '../../core/geometry/transform-tree.js';
import { CameraInfoHistory } from '../../msgs/camera-info-history.js';
import { sampleMessage, type TopicListing, type TopicSample } from '../../msgs/camera-streams.js';
import type { AnyImage } from '../../msgs/compressed-images.js';
import { addTransforms, fromOdometry } from '../../msgs/poses.js';
import { getSdkMessageType, RealSenseMetadata } from '../../msgs/realsense-sdk.js';
import { fromTime } from '../../msgs/stamps.js';
import * as standard from '../../msgs/standard.js';
import { BAG_TOPICS } from './names.js';
import { readBagMessage, scanBag, type Bag } from './reader.js';
import type { MessageLocation } from './storage.js';

export interface MessageIndexEntry {
  readonly stampS: number;
  readonly location: MessageLocation;
}

export interface OdometryTrack {
  readonly worldFrame: string;
  readonly bodyFrame: string;
  readonly tree: TransformTree;
}

/** Large enough for a std_msgs/Header with any realistic `frame_id`. */
const MAX_HEADER_BYTES = 512;
const MAX_SAMPLE_COUNT = 5;

export function readImageMessage(location: MessageLocation): AnyImage {
  return location.channel.type === standard.ImageMessage.name
    ? readBagMessage(location, standard.ImageMessage)
    : readBagMessage(location, standard.CompressedImage);
}

/**
 * Index built in one pass over a bag: the locations of images, and the decoded calibration, TF and odometry messages.
 */
export class BagIndex {
  readonly images = new Map<string, MessageIndexEntry[]>();
  readonly cameraInfos = new Map<string, CameraInfoHistory>();
  readonly sdk = new RealSenseMetadata();
  readonly transforms = new TransformTree();
  readonly odometry = new Map<string, OdometryTrack>();
  /** The last message on each `/semfuse/` topic. */
  readonly semfuseMessages = new Map<string, MessageLocation>();
  readonly #samples = new Map<string, TopicSample>();

  static async fromPath(path: string, reporter: Reporter): Promise<{ bag: Bag; bagIndex: BagIndex }> {
    const bagIndex = new BagIndex();
    let errorCount = 0;
    const visit = (location: MessageLocation): void => {
      try {
        bagIndex.#indexMessage(location);
      } catch (error) {
        if (!isUserError(error)) throw error;
        if (errorCount++ === 0) reporter.warn(error.message);
      }
    };
    const bag = await scanBag(path, visit, reporter);
    if (errorCount > 1) reporter.warn(`skipped ${errorCount} unreadable messages of ${path}`);
    return { bag, bagIndex };
  }

  listTopics({ topics }: Bag): TopicListing[] {
    return topics
      .filter(({ name }) => this.#samples.has(name))
      .map(({ name, type }) => ({ name, type, sample: this.#samples.get(name) }));
  }

  #indexMessage(location: MessageLocation): void {
    const { topic, type } = location.channel;
    if (type === standard.ImageMessage.name || type === standard.CompressedImage.name) {
      this.#indexImage(location);
    } else if (topic.startsWith('/semfuse/')) {
      this.semfuseMessages.set(topic, location);
    } else if (type === standard.CameraInfo.name) {
      const info = readBagMessage(location, standard.CameraInfo);
      this.#samples.set(topic, sampleMessage(info));
      this.cameraInfos.getOrInsertComputed(topic, () => new CameraInfoHistory()).add(info);
    } else if (type === standard.TFMessage.name) {
      addTransforms(
        this.transforms,
        readBagMessage(location, standard.TFMessage),
        topic.endsWith(BAG_TOPICS.tfStatic.slice(1)),
      );
    } else if (type === standard.Odometry.name) {
      const message = readBagMessage(location, standard.Odometry);
      const [worldFrame, bodyFrame] = [message.header.frame_id, message.child_frame_id];
      if (!this.odometry.has(topic)) this.odometry.set(topic, { worldFrame, bodyFrame, tree: new TransformTree() });
      this.odometry.get(topic)!.tree.add(worldFrame, bodyFrame, fromOdometry(message));
    } else {
      const sdkType = getSdkMessageType({ name: topic, type });
      if (sdkType) this.sdk.add(topic, readBagMessage(location, sdkType));
    }
  }

  #indexImage(location: MessageLocation): void {
    const { topic } = location.channel;
    // A corrupt image has no known encoding, so sample up to `MAX_SAMPLE_COUNT` images.
    if (this.#samples.get(topic)?.encoding === undefined && (this.images.get(topic)?.length ?? 0) < MAX_SAMPLE_COUNT)
      this.#samples.set(topic, sampleMessage(readImageMessage(location)));
    if (!this.images.has(topic)) this.images.set(topic, []);
    this.images
      .get(topic)!
      .push({ stampS: fromTime(readBagMessage(location, standard.Header, MAX_HEADER_BYTES).stamp), location });
  }
}
