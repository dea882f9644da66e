import { posix } from 'node:path';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { TopicListing } from '../../msgs/camera-topics.js';
import { MESSAGE_PACKAGE, type MessageType } from '../../msgs/codec.js';
import type { Bus, Publisher, Qos, Service, Topic } from './bus.js';
import { applyFastDdsProfile } from './fast-dds.js';
import { hasRosInterfaces } from './interfaces.js';
import { createJsonStringType } from './json-type.js';
import { ParameterServer } from './parameters.js';
import { loadRclnodejs, type Rcl, type RclContext, type RclNode, type RclPublisher } from './rclnodejs.js';
import { getNodeParameters, splitOverrides } from './ros-parameters.js';
import { RosServices } from './ros-services.js';
import { createRclType, toBuffer } from './ros-types.js';

/** Timeout of the executor's wait. Incoming messages and the guard condition of `spin` interrupt it immediately. */
const SPIN_TIMEOUT_MS = 1000;
/** Timeout for reliable subscribers to acknowledge the last messages when the bus closes. */
const FLUSH_TIMEOUT_MS = 2000;

export interface RosBus extends Bus {
  /** This node's values from `-p name:=value` and `--params-file`, keyed by the names as the user wrote them. */
  readonly overrides: Readonly<Record<string, unknown>>;
}

/**
 * Starts the executor with a long wait timeout, so that an idle node uses no CPU. A guard condition interrupts the wait
 * before each `syncHandles` call. Returns a function that triggers the guard condition.
 */
function startExecutor(node: RclNode): () => void {
  const guard = node.createGuardCondition(() => {});
  const syncHandles = node.syncHandles.bind(node);
  Object.defineProperty(node, 'syncHandles', {
    value() {
      guard.trigger();
      syncHandles();
    },
  });
  node.spin(SPIN_TIMEOUT_MS);
  return () => guard.trigger();
}

/** Creates a node in the ROS 2 graph. `argv` may contain `--ros-args` sections. The caller handles signals. */
export async function openRosBus(nodeName: string, argv: readonly string[], reporter: Reporter): Promise<RosBus> {
  const { overrides, remainingArgs } = splitOverrides(argv);
  const rcl = await loadRclnodejs(reporter);
  applyFastDdsProfile(process.env);
  const context = new rcl.Context();
  try {
    await rcl.init(context, remainingArgs);
    const node = new rcl.Node(nodeName, '', context, { startParameterServices: false, enableRosout: false });
    return new DdsBus(rcl, context, node, getNodeParameters(`${node.namespace()}/${node.name()}`, overrides), reporter);
  } catch (error) {
    context.shutdown();
    throw new UserError(`cannot start the ROS 2 node ${nodeName}: ${getErrorMessage(error)}`);
  }
}

class DdsBus implements RosBus {
  readonly nodeName: string;
  readonly parameters: ParameterServer = new ParameterServer(() => this);
  readonly #services: RosServices;
  readonly #publishers: RclPublisher[] = [];
  readonly #hasSemfuseMsgs = hasRosInterfaces(MESSAGE_PACKAGE);
  #hasLoggedMissingInterfaces = false;
  readonly #interruptExecutor: () => void;
  #isClosed = false;

  constructor(
    private readonly rcl: Rcl,
    private readonly context: RclContext,
    private readonly node: RclNode,
    readonly overrides: Readonly<Record<string, unknown>>,
    private readonly reporter: Reporter,
  ) {
    this.#interruptExecutor = startExecutor(node);
    this.nodeName = posix.join(node.namespace(), node.name());
    this.#services = new RosServices(rcl, node, reporter);
  }

  advertise<Message>(topic: Topic<Message>): Publisher<Message> {
    if (this.#isClosed) return { publish() {}, getSubscriberCount: () => 0 };
    const type = this.#getWireType(topic.type);
    const publisher = this.node.createPublisher(createRclType(type), topic.name, { qos: this.#createQos(topic.qos) });
    this.#publishers.push(publisher);
    return {
      publish: (message) => {
        if (!this.#isClosed) publisher.publish(toBuffer(type.encode(message)));
      },
      getSubscriberCount: () => (this.#isClosed ? 0 : publisher.subscriptionCount),
    };
  }

  subscribe<Message>(topic: Topic<Message>, handler: (message: Message) => void, qos?: Partial<Qos>): () => void {
    if (this.#isClosed) return () => {};
    const type = this.#getWireType(topic.type);
    let isActive = true;
    let hasWarned = false;
    const deliverMessage = (bytes: Buffer): void => {
      if (!isActive || this.#isClosed) return;
      let message: Message;
      try {
        message = type.decode(bytes);
      } catch (error) {
        const name = this.node.resolveTopicName(topic.name);
        if (!hasWarned) this.reporter.warn(`Skipping corrupt messages on ${name}: ${getErrorMessage(error)}`);
        hasWarned = true;
        return;
      }
      handler(message);
    };
    const options = { qos: this.#createQos({ ...topic.qos, ...qos }), isRaw: true } as const;
    // The addon invokes this callback outside Node's callback scope, where microtasks do not run and an exception
    // aborts the process.
    const subscription = this.node.createSubscription(createRclType(type), topic.name, options, (bytes) => {
      setImmediate(deliverMessage, bytes);
    });
    return () => {
      if (isActive && !this.#isClosed) this.node.destroySubscription(subscription);
      isActive = false;
    };
  }

  getPublisherCount({ name }: Topic<unknown>): number {
    return this.#isClosed ? 0 : this.node.countPublishers(this.node.resolveTopicName(name));
  }

  listTopics(): TopicListing[] {
    if (this.#isClosed) return [];
    const published = this.node.getTopicNamesAndTypes().filter(({ name }) => this.node.countPublishers(name) > 0);
    return published.flatMap(({ name, types }) => types.map((type) => ({ name, type })));
  }

  resolveName(name: string): string {
    return this.#isClosed ? name : this.node.resolveTopicName(name);
  }

  advertiseService<Request, Response>(
    service: Service<Request, Response>,
    handler: (request: Request) => Response | Promise<Response>,
  ): () => void {
    if (this.#isTypeAvailable(service.type)) return this.#services.advertiseService(service, handler);
    this.#logMissingInterfaces();
    return () => {};
  }

  async callService<Request, Response>(service: Service<Request, Response>, request: Request): Promise<Response> {
    if (!this.#isTypeAvailable(service.type))
      throw new UserError(`${service.name} needs ${MESSAGE_PACKAGE} built and sourced`);
    return this.#services.callService(service, request);
  }

  listServiceNames(): string[] {
    return this.#isClosed ? [] : this.node.getServiceNamesAndTypes().map(({ name }) => name);
  }

  close(): Promise<void> {
    if (!this.#isClosed) {
      this.#isClosed = true;
      this.#services.close();
      const deadlineMs = Date.now() + FLUSH_TIMEOUT_MS;
      for (const publisher of this.#publishers) {
        publisher.waitForAllAcked(BigInt(Math.max(0, deadlineMs - Date.now())) * 1_000_000n);
      }
      this.#interruptExecutor();
      this.context.shutdown();
    }
    return Promise.resolve();
  }

  #isTypeAvailable({ name }: { name: string }): boolean {
    return this.#hasSemfuseMsgs || !name.startsWith(`${MESSAGE_PACKAGE}/`);
  }

  #logMissingInterfaces(): void {
    if (this.#hasLoggedMissingInterfaces) return;
    this.#hasLoggedMissingInterfaces = true;
    this.reporter.info(
      `${MESSAGE_PACKAGE} is not built and sourced, so metrics and status are JSON in std_msgs/String, and services that take arguments are unavailable.`,
    );
  }

  #getWireType<Message>(type: MessageType<Message>): MessageType<Message> {
    if (this.#isTypeAvailable(type)) return type;
    this.#logMissingInterfaces();
    return createJsonStringType(type);
  }

  #createQos({ reliable, latched, depth }: Qos): object {
    const keepLast = 1;
    return new this.rcl.QoS(keepLast, depth, reliable ? 1 : 2, latched ? 1 : 2);
  }
}
