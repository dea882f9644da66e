import type { z } from 'zod';
import type { TopicListing } from '../../msgs/camera-topics.js';
import type { MessageType, ServiceType } from '../../msgs/codec.js';

export interface Qos {
  /** False selects best effort. A reliable subscriber does not match a best-effort publisher. */
  readonly reliable: boolean;
  /** Transient-local durability: a new subscriber receives the last message. */
  readonly latched: boolean;
  /** Keep-last history depth: the number of queued messages above which the oldest is dropped. */
  readonly depth: number;
}

export interface Topic<Message> {
  readonly name: string;
  readonly type: MessageType<Message>;
  readonly qos: Qos;
}

export interface Publisher<Message> {
  /** Subscribers may retain `message` and its arrays, so the caller must not modify them afterwards. */
  publish(message: Message): void;
  getSubscriberCount(): number;
}

export interface Service<Request, Response> {
  readonly name: string;
  readonly type: ServiceType<Request, Response>;
}

/**
 * A change handler for each setting that is mutable at runtime. A handler rejects a value by throwing a `UserError`.
 */
export type SettingChangeHandlers<Settings> = { readonly [Key in keyof Settings]?: (value: Settings[Key]) => void };

export interface ParameterRegistry {
  /**
   * Settings without a handler in `changeHandlers` are read-only. If several nodes declare one setting, all their handlers run.
   */
  declareParameters<Schema extends z.ZodObject>(
    schema: Schema,
    values: Partial<z.output<Schema>>,
    changeHandlers?: SettingChangeHandlers<z.output<Schema>>,
  ): void;
}

/** A node's only interface to topics, services and parameters. A bus also receives its own publications. */
export interface Bus {
  /** Fully qualified name, such as `/robot/mapper`. Nodes in one process share this name and their parameters. */
  readonly nodeName: string;
  readonly parameters: ParameterRegistry;
  advertise<Message>(topic: Topic<Message>): Publisher<Message>;
  /** Returns an unsubscribe function. A latched message may be passed to `handler` before this call returns. */
  subscribe<Message>(topic: Topic<Message>, handler: (message: Message) => void, qos?: Partial<Qos>): () => void;
  getPublisherCount(topic: Topic<unknown>): number;
  /** Lists every topic that has a publisher. */
  listTopics(): TopicListing[];
  /** Returns the fully qualified topic name after remapping. */
  resolveName(name: string): string;
  /**
   * Returns a function that removes the service. ROS services have no error channel, so `handler` should report errors
   * in its response.
   */
  advertiseService<Request, Response>(
    service: Service<Request, Response>,
    handler: (request: Request) => Response | Promise<Response>,
  ): () => void;
  /** Rejects with a `UserError` if the service has no server, or the server disconnects before responding. */
  callService<Request, Response>(service: Service<Request, Response>, request: Request): Promise<Response>;
  /** Lists the fully qualified names of the services in the ROS graph. */
  listServiceNames(): string[];
  /** After closing, no message is delivered and `publish` is a no-op. */
  close(): Promise<void>;
}
