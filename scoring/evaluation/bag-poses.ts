import { BAG_TOPICS } from '../../bags/rosbag/names.js';
import { readBagMessage, scanBag } from '../../bags/rosbag/reader.js';
import type { MessageLocation } from '../../bags/rosbag/storage.js';
import { UserError } from '../../core/runtime/errors.js';
import { isFinitePose, type StampedPose } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { TransformTree } from '../../core/geometry/transform-tree.js';
import { createMessageType } from '../../msgs/codec.js';
import { addTransforms, fromOdometry, fromPath, fromPoseStamped, fromTransform } from '../../msgs/poses.js';
import { fromTime } from '../../msgs/stamps.js';
import { Odometry, Path, PoseStamped, TFMessage } from '../../msgs/standard.js';
import type { InputRole } from '../metrics/label-ids.js';

const TransformStamped = createMessageType<TFMessage['transforms'][number]>('geometry_msgs/msg/TransformStamped');
/** An upper bound on the serialized size of a header and a pose. */
const POSE_PREFIX_BYTES = 1024;

/** For each message type, a function that reads a trajectory from a topic's messages. */
const READERS: Partial<Record<string, (locations: MessageLocation[]) => StampedPose[]>> = {
  [Odometry.name]: (locations) => locations.map((location) => fromOdometry(readBagMessage(location, Odometry))),
  [PoseStamped.name]: (locations) =>
    locations.map((location) => fromPoseStamped(readBagMessage(location, PoseStamped))),
  // Its serialization starts with the fields of a PoseStamped.
  'geometry_msgs/msg/PoseWithCovarianceStamped': (locations) =>
    locations.map((location) => fromPoseStamped(readBagMessage(location, PoseStamped, POSE_PREFIX_BYTES))),
  [TransformStamped.name]: (locations) =>
    locations.map((location) => fromTransform(readBagMessage(location, TransformStamped))),
  [Path.name]: (locations) => fromPath(readBagMessage(locations[locations.length - 1], Path)),
};

const DEFAULT_TOPICS = { reference: BAG_TOPICS.truthPath, estimate: BAG_TOPICS.estimatedPath };
const stripLeadingSlash = (name: string): string => name.replace(/^\//, '');

/**
 * Reads the poses of `name`, in evo's syntax `/tf:PARENT.CHILD`. The transform is looked up at each stamp of the first
 * dynamic frame on the chain from the child to the root.
 */
function readTfPoses(name: string, locationsByTopic: Map<string, MessageLocation[]>): StampedPose[] {
  const [, topic, parent, child] = /^(.*):\/?([^.]*)\.\/?(.*)$/.exec(name) ?? [];
  if (!topic) return [];
  const tree = new TransformTree();
  const stampsByChild = new Map<string, Set<number>>();
  for (const location of locationsByTopic.get(`${stripLeadingSlash(topic)}_static`) ?? [])
    addTransforms(tree, readBagMessage(location, TFMessage), true);
  for (const location of locationsByTopic.get(stripLeadingSlash(topic)) ?? []) {
    const message = readBagMessage(location, TFMessage);
    addTransforms(tree, message, false);
    for (const { header, child_frame_id } of message.transforms) {
      const frame = stripLeadingSlash(child_frame_id);
      stampsByChild.set(frame, (stampsByChild.get(frame) ?? new Set<number>()).add(fromTime(header.stamp)));
    }
  }
  const dynamicFrame = tree.getAncestorChain(child).find((frame) => stampsByChild.has(frame));
  return [...(stampsByChild.get(dynamicFrame ?? '') ?? [])].flatMap((stampS) => {
    const pose = tree.lookupTransform(parent, child, stampS);
    return pose ? { stampS, pose } : [];
  });
}

/**
 * Returns poses in time order. `topic` defaults to the one that semfuse writes for `role`, or else the only pose topic.
 */
export async function readBagPoses(path: string, role: InputRole, topic: string | undefined, reporter: Reporter) {
  const locationsByTopic = new Map<string, MessageLocation[]>();
  const recordLocation = (location: MessageLocation): void => {
    const { topic, type } = location.channel;
    if (!READERS[type] && type !== TFMessage.name) return;
    if (!locationsByTopic.has(stripLeadingSlash(topic))) locationsByTopic.set(stripLeadingSlash(topic), []);
    locationsByTopic.get(stripLeadingSlash(topic))!.push(location);
  };
  const bag = await scanBag(path, recordLocation, reporter);
  try {
    const isTf = (name: string) => locationsByTopic.get(name)![0].channel.type === TFMessage.name;
    const poseTopics = [...locationsByTopic.keys()].filter((name) => !isTf(name)).sort();
    const defaultTopic = poseTopics.find((name) => name === stripLeadingSlash(DEFAULT_TOPICS[role]));
    const selectedTopic =
      topic ?? defaultTopic ?? (poseTopics.length === 1 && !poseTopics[0].startsWith('semfuse/') ? poseTopics[0] : '');
    const locations = locationsByTopic.get(stripLeadingSlash(selectedTopic));
    const poses =
      (locations && READERS[locations[0].channel.type]?.(locations)) ?? readTfPoses(selectedTopic, locationsByTopic);
    const finitePoses = poses.filter(({ pose }) => isFinitePose(pose));
    if (finitePoses.length > 0) return finitePoses.sort((a, b) => a.stampS - b.stampS);

    const availableTopics = [...poseTopics, ...(locationsByTopic.has('tf') ? ['tf:PARENT.CHILD'] : [])].map(
      (name) => `/${name}`,
    );
    if (availableTopics.length === 0) throw new UserError(`${path} has no topic with poses`);
    const cause = selectedTopic
      ? `${path} has no poses on ${selectedTopic}`
      : `the ${role}'s pose topic in ${path} is ambiguous`;
    throw new UserError(`${cause}. Choose with --${role}-topic from: ${availableTopics.join(', ')}`);
  } finally {
    bag.close();
  }
}
