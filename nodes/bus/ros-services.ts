import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { Service } from './bus.js';
import type { Rcl, RclClient, RclNode } from './rclnodejs.js';
import { createRclServiceType, toBuffer } from './ros-types.js';

/** Timeout for a new client to discover its server. */
const DISCOVERY_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 20;

/**
 * The service servers and clients of one ROS 2 node. The native addon invokes callbacks without draining the microtask
 * queue, so each is deferred with `setImmediate`.
 */
export class RosServices {
  readonly #clients = new Map<string, RclClient>();
  #isClosed = false;

  constructor(
    private readonly rcl: Rcl,
    private readonly node: RclNode,
    private readonly reporter: Reporter,
  ) {}

  advertiseService<Request, Response>(
    { name, type }: Service<Request, Response>,
    handler: (request: Request) => Response | Promise<Response>,
  ): () => void {
    if (this.#isClosed) return () => {};
    let isActive = true;
    const service = this.node.createService(createRclServiceType(this.rcl, type), name, (bytes, reply) => {
      const sendResponse = async () => {
        const response = await handler(type.request.decode(bytes));
        if (isActive && !this.#isClosed) reply.send(toBuffer(type.response.encode(response)));
      };
      setImmediate(
        () => void sendResponse().catch((error) => this.reporter.warn(`${name} failed: ${getErrorMessage(error)}`)),
      );
    });
    return () => {
      if (isActive && !this.#isClosed) this.node.destroyService(service);
      isActive = false;
    };
  }

  async callService<Request, Response>(
    { name, type }: Service<Request, Response>,
    request: Request,
  ): Promise<Response> {
    if (this.#isClosed) throw new UserError(`no server for service ${name}`);
    const client = this.#clients.get(name) ?? this.node.createClient(createRclServiceType(this.rcl, type), name);
    this.#clients.set(name, client);
    const isServed = () => !this.#isClosed && client.isServiceServerAvailable();
    for (const deadlineMs = performance.now() + DISCOVERY_TIMEOUT_MS; !isServed(); await sleep(POLL_INTERVAL_MS)) {
      if (this.#isClosed || performance.now() > deadlineMs) throw new UserError(`no server for service ${name}`);
    }
    let serverCheckTimer: NodeJS.Timeout | undefined;
    const bytes = await new Promise<Buffer>((resolve, reject) => {
      client.sendRequest(toBuffer(type.request.encode(request)), (response) => setImmediate(resolve, response));
      serverCheckTimer = setInterval(
        () => isServed() || reject(new UserError(`the server of ${name} disconnected before responding`)),
        500,
      );
    }).finally(() => clearInterval(serverCheckTimer));
    return type.response.decode(bytes);
  }

  close(): void {
    this.#isClosed = true;
  }
}
