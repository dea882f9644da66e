import type { Bus, Topic } from './bus.js';
import { ParameterServer } from './parameters.js';

/**
 * Creates a bus whose nodes communicate on `inner`, by reference and in order, and whose topics and services are also
 * exposed on `outer`. Only the `inbound` topics are received from `outer`, so that other nodes cannot affect a replay.
 */
export function createMirroredBus(inner: Bus, outer: Bus, inbound: readonly Pick<Topic<unknown>, 'name'>[]): Bus {
  const isInbound = (topic: { name: string }) => inbound.some(({ name }) => name === topic.name);
  const combineDisposers = (disposers: (() => void)[]) => () => disposers.forEach((dispose) => dispose());
  const bus: Bus = {
    nodeName: outer.nodeName,
    parameters: new ParameterServer(() => bus),

    advertise(topic) {
      const [innerPublisher, outerPublisher] = [inner.advertise(topic), outer.advertise(topic)];
      return {
        publish(message) {
          innerPublisher.publish(message);
          if (topic.qos.latched || outerPublisher.getSubscriberCount() > 0) outerPublisher.publish(message);
        },
        getSubscriberCount: () => innerPublisher.getSubscriberCount() + outerPublisher.getSubscriberCount(),
      };
    },

    subscribe: (topic, handler, qos) => (isInbound(topic) ? outer : inner).subscribe(topic, handler, qos),
    getPublisherCount: (topic) => (isInbound(topic) ? outer : inner).getPublisherCount(topic),
    listTopics: () => inner.listTopics(),
    resolveName: (name) => (isInbound({ name }) ? outer : inner).resolveName(name),
    advertiseService: (service, handler) =>
      combineDisposers([inner.advertiseService(service, handler), outer.advertiseService(service, handler)]),
    callService: (service, request) => inner.callService(service, request),
    listServiceNames: () => inner.listServiceNames(),

    async close() {
      await inner.close();
      await outer.close();
    },
  };
  return bus;
}
