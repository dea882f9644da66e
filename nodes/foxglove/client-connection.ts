import type { WebSocket } from 'ws';
import { z } from 'zod';
import { getErrorMessage } from '../../core/runtime/errors.js';
import { TokenBucket } from '../../core/runtime/rate-limit.js';
import { truncateText } from '../../core/io/text-file.js';
import type { FoxgloveChannel } from './channel.js';
import { CALL_PREFIX_BYTES, SERVICE_REQUEST_OPCODE, type ControlRequestHandler } from './control-requests.js';
import { SendQueue } from './send-queue.js';

export const LEGACY_PROTOCOL = 'foxglove.websocket.v1';
const MESSAGE_OPCODE = 1;
const STATUS_ERROR = 2;
/** Limit on requests with unsent responses, which bounds the memory used by a client that never reads. */
const MAX_PENDING_REQUESTS = 16;
/** Requests are handled on the mapping thread. Dragging a slider sends about 60 per second. */
const MAX_REQUESTS_PER_S = 1000;
const POLICY_VIOLATION = 1008;
/** Interval of the poll for new services, which appear as nodes start. */
const SERVICE_POLL_INTERVAL_MS = 1000;

const subscriptionId = z.uint32();
const clientRequest = z.discriminatedUnion('op', [
  z.object({
    op: z.literal('subscribe'),
    subscriptions: z.array(z.object({ id: subscriptionId, channelId: z.number() })),
  }),
  z.object({ op: z.literal('unsubscribe'), subscriptionIds: z.array(subscriptionId) }),
  z.object({ op: z.literal('getParameters'), parameterNames: z.array(z.string()), id: z.string().optional() }),
  z.object({
    op: z.literal('setParameters'),
    parameters: z.array(z.object({ name: z.string(), value: z.unknown() })),
    id: z.string().optional(),
  }),
]);

/** Returns the header and the payload as separate fragments, so that clients share `payload` without a copy. */
function createMessageFragments(id: number, payload: Uint8Array): Uint8Array[] {
  const prefix = Buffer.alloc(13, MESSAGE_OPCODE);
  prefix.writeUInt32LE(id, 1);
  prefix.writeBigUInt64LE(BigInt(Date.now()) * 1_000_000n, 5);
  return [prefix, payload];
}

/**
 * One client connection. Regardless of the client's read rate, it holds one message in flight and the set of changed
 * topics.
 */
export class ClientConnection {
  readonly #subscriptions = new Map<number, { channel: FoxgloveChannel; removeListener: () => void }>();
  readonly #sendQueue: SendQueue;
  readonly #serviceIds = new Set<number>();
  #requestCount = 0;
  #pendingRequestCount = 0;
  readonly #requestBudget = new TokenBucket({ tokensPerS: MAX_REQUESTS_PER_S, capacity: MAX_REQUESTS_PER_S });

  constructor(
    private readonly socket: WebSocket,
    private readonly channels: readonly FoxgloveChannel[],
    private readonly requestHandler: ControlRequestHandler,
    getBytesPerS: () => number,
  ) {
    this.#sendQueue = new SendQueue(socket, getBytesPerS);
    const servicePollTimer = setInterval(() => this.#advertiseNewServices(), SERVICE_POLL_INTERVAL_MS);
    socket.on('message', (data: Buffer, isBinary) => {
      if (!this.#requestBudget.tryConsume())
        socket.close(POLICY_VIOLATION, `More than ${MAX_REQUESTS_PER_S} requests in a second.`);
      if (socket.readyState === socket.OPEN) this.#handleRequest(data, isBinary);
    });
    socket.on('ping', (data) =>
      this.#sendQueue.enqueue('pong', () => (onWritten) => socket.pong(data, false, onWritten)),
    );
    socket.on('close', () => {
      clearInterval(servicePollTimer);
      this.#subscriptions.forEach((_, id) => this.#unsubscribe(id));
    });
    // Without the `time` capability a client plots by its own clock, which stays monotonic across replays, loops and
    // restarts.
    const { capabilities } = requestHandler;
    socket.send(JSON.stringify({ op: 'serverInfo', name: 'semfuse', capabilities, supportedEncodings: ['cdr'] }));
    this.#sendJson('channels', { op: 'advertise', channels: channels.map((channel) => channel.advertisement) });
    this.#advertiseNewServices();
  }

  #handleRequest(data: Buffer, isBinary: boolean): void {
    // Lichtblick does not show a `serviceCallFailure`, so a failure is also sent as a status message.
    if (isBinary && data[0] === SERVICE_REQUEST_OPCODE && data.length >= CALL_PREFIX_BYTES)
      return this.#sendResponse(() =>
        this.requestHandler.callService(data, (message) => this.#sendErrorStatus(message)),
      );
    let request;
    try {
      request = clientRequest.parse(JSON.parse(isBinary ? '' : data.toString()));
    } catch {
      return this.#sendErrorStatus(
        'This server accepts only well-formed subscriptions, service calls and parameter requests.',
      );
    }
    switch (request.op) {
      case 'subscribe':
        return request.subscriptions.forEach(({ id, channelId }) => this.#subscribe(id, channelId));
      case 'unsubscribe':
        return request.subscriptionIds.forEach((id) => this.#unsubscribe(id));
      case 'getParameters':
        return this.#sendResponse(() => this.requestHandler.getParameterValues(request.parameterNames, request.id));
      case 'setParameters':
        // The response contains the current values, so that the client reverts a rejected change.
        return this.#sendResponse(async () => {
          await this.requestHandler
            .setParameters(request.parameters)
            .catch((error: unknown) => this.#sendErrorStatus(getErrorMessage(error)));
          const names = request.parameters.map(({ name }) => name);
          return this.requestHandler.getParameterValues(names, request.id);
        });
    }
  }

  #sendResponse(createResponse: () => Promise<string | Uint8Array>): void {
    if (this.#pendingRequestCount >= MAX_PENDING_REQUESTS)
      return this.#sendErrorStatus(`Too many pending requests; the limit is ${MAX_PENDING_REQUESTS}.`);
    this.#pendingRequestCount++;
    const key = `answer ${this.#requestCount++}`;
    void createResponse().then((response) =>
      this.#sendQueue.enqueue(key, () => (this.#pendingRequestCount--, [response])),
    );
  }

  /**
   * Advertises new services. A service remains advertised after its node exits; calls then fail with an error message.
   */
  #advertiseNewServices(): void {
    for (const service of this.requestHandler.listServices(this.socket.protocol === LEGACY_PROTOCOL)) {
      if (this.#serviceIds.has(service.id)) continue;
      this.#serviceIds.add(service.id);
      this.#sendJson(service.name, { op: 'advertiseServices', services: [service] });
    }
  }

  #subscribe(id: number, channelId: number): void {
    const channel = this.channels.find((candidate) => candidate.id === channelId);
    if (!channel) return this.#sendErrorStatus(`There is no channel ${channelId}.`);
    if (this.#subscriptions.has(id)) return this.#sendErrorStatus(`Subscription id ${id} is in use.`);
    if ([...this.#subscriptions.values()].some((other) => other.channel === channel)) {
      return this.#sendErrorStatus(`Channel ${channelId} is subscribed already.`);
    }
    const write = () => createMessageFragments(id, channel.getLatestBytes());
    const removeListener = channel.addListener(() => this.#sendQueue.enqueue(id, write, channel.isLarge));
    this.#subscriptions.set(id, { channel, removeListener });
  }

  #unsubscribe(id: number): void {
    this.#subscriptions.get(id)?.removeListener();
    this.#subscriptions.delete(id);
    this.#sendQueue.cancel(id);
  }

  #sendErrorStatus(message: string): void {
    this.#sendJson('status', { op: 'status', level: STATUS_ERROR, message: truncateText(message) });
  }

  #sendJson(key: string, message: object): void {
    this.#sendQueue.enqueue(key, () => [JSON.stringify(message)]);
  }
}
