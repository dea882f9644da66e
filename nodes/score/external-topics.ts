// Subscribes to an external mapper's topics, whose message types and QoS are not known in advance.
import { UserError } from '../../core/runtime/errors.js';
import type { MessageType } from '../../msgs/codec.js';
import { Odometry, Path, PointCloud2, PoseStamped } from '../../msgs/standard.js';
import type { Bus } from '../bus/bus.js';

const POLL_INTERVAL_MS = 100;
/** Ordered from strictest. The last matches every publisher, but misses latched messages and may lose large ones. */
const QOS_PROFILES = [
  { reliable: true, latched: true },
  { reliable: true, latched: false },
  { reliable: false, latched: false },
];

type Subscribe = (bus: Bus, name: string) => () => void;
export type ListenersByType = Partial<Record<string, Subscribe>>;

/**
 * Subscribes with every QoS profile, and keeps the strictest that receives a message. The first message may be
 * duplicated.
 */
function createListener<Message>(
  type: MessageType<Message>,
  depth: number,
  handler: (message: Message) => void,
): ListenersByType {
  const subscribe: Subscribe = (bus, name) => {
    const unsubscribers: (() => void)[] = [];
    let bestRank = QOS_PROFILES.length;
    QOS_PROFILES.forEach((qos, rank) => {
      if (rank > bestRank) return;
      const handleMessage = (message: Message) => {
        bestRank = rank;
        for (const dispose of unsubscribers.splice(rank + 1)) dispose();
        handler(message);
      };
      unsubscribers.push(bus.subscribe({ name, type, qos: { ...qos, depth } }, handleMessage));
    });
    return () => unsubscribers.forEach((dispose) => dispose());
  };
  return { [type.name]: subscribe };
}

export const createPoseListeners = (
  onPose: (pose: PoseStamped) => void,
  onPath: (path: Path) => void,
): ListenersByType => ({
  ...createListener(Odometry, 1000, ({ header, pose: { pose } }) => onPose({ header, pose })),
  ...createListener(PoseStamped, 1000, onPose),
  ...createListener(Path, 1, onPath),
});

export const createCloudListeners = (onCloud: (cloud: PointCloud2) => void): ListenersByType =>
  createListener(PointCloud2, 1, onCloud);

/**
 * Polls until the topic has a publisher, then subscribes with the listener for its type. Returns an unsubscribe
 * function.
 */
export function subscribeToExternalTopic(
  bus: Bus,
  name: string,
  listeners: ListenersByType,
  onError: (error: UserError) => void,
): () => void {
  const fullName = bus.resolveName(name);
  let dispose = (): void => clearInterval(pollTimer);
  const pollTopic = (): void => {
    const types = bus.listTopics().flatMap((topic) => (topic.name === fullName ? topic.type : []));
    if (types.length === 0) return;
    clearInterval(pollTimer);
    const subscribe = types.map((type) => listeners[type]).find(Boolean);
    if (subscribe) dispose = subscribe(bus, name);
    else onError(new UserError(`${fullName} is a ${types[0]}, not a ${Object.keys(listeners).join(' or ')}`));
  };
  const pollTimer = setInterval(pollTopic, POLL_INTERVAL_MS);
  pollTopic();
  return () => dispose();
}
