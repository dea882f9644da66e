import { UserError } from '../../core/runtime/errors.js';
import type { Bus, Topic } from './bus.js';
import { ParameterServer } from './parameters.js';

interface TopicState<Message> {
  readonly type: string;
  readonly subscriptions: Set<{ handler: (message: Message) => void }>;
  /** The message being delivered, followed by any that its handlers published on the same topic. */
  readonly queue: Message[];
  publisherCount: number;
  latched?: Message;
}

/**
 * Creates a bus that passes each message by reference to every handler before `publish` returns. A handler's exception
 * propagates to the publisher.
 */
export function openInProcessBus(): Bus {
  const topicStates = new Map<string, Pick<TopicState<unknown>, 'type' | 'publisherCount'>>();
  const handlers = new Map<string, (request: never) => unknown>();
  let isClosed = false;

  function getTopicState<Message>({ name, type }: Topic<Message>): TopicState<Message> {
    const initialState: TopicState<Message> = {
      type: type.name,
      subscriptions: new Set(),
      queue: [],
      publisherCount: 0,
    };
    if (!topicStates.has(name)) topicStates.set(name, initialState);
    return topicStates.get(name) as TopicState<Message>;
  }

  const bus: Bus = {
    nodeName: '/semfuse',
    parameters: new ParameterServer(() => bus),

    advertise(topic) {
      const topicState = getTopicState(topic);
      const { subscriptions, queue } = topicState;
      topicState.publisherCount++;
      return {
        publish(message) {
          if (queue.push(message) > 1) return;
          try {
            for (const next of queue) {
              if (topic.qos.latched) topicState.latched = next;
              for (const subscription of [...subscriptions]) {
                if (!isClosed && subscriptions.has(subscription)) subscription.handler(next);
              }
            }
          } finally {
            queue.length = 0;
          }
        },
        getSubscriberCount: () => (isClosed ? 0 : subscriptions.size),
      };
    },

    subscribe(topic, handler, qos) {
      const { subscriptions, latched } = getTopicState(topic);
      const subscription = { handler };
      subscriptions.add(subscription);
      if (!isClosed && latched !== undefined && qos?.latched !== false) handler(latched);
      return () => void subscriptions.delete(subscription);
    },

    getPublisherCount: (topic) => getTopicState(topic).publisherCount,

    listTopics: () =>
      [...topicStates].flatMap(([name, { type, publisherCount }]) => (publisherCount > 0 ? [{ name, type }] : [])),

    resolveName: (name) => name,

    advertiseService({ name }, handler) {
      handlers.set(name, handler);
      return () => void (handlers.get(name) === handler && handlers.delete(name));
    },

    async callService({ name }, request) {
      const handler = handlers.get(name);
      if (!handler) throw new UserError(`no server for service ${name}`);
      return (await handler(request as never)) as never;
    },

    listServiceNames: () => [...handlers.keys()],

    close() {
      handlers.clear();
      isClosed = true;
      topicStates.clear();
      return Promise.resolve();
    },
  };
  return bus;
}
