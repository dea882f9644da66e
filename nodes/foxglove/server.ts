import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { WebSocketServer, type VerifyClientCallbackAsync } from 'ws';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { Bus, Topic } from '../bus/bus.js';
import { OPTIONAL_INPUT_TOPICS, TOPICS } from '../topics.js';
import { FoxgloveChannel } from './channel.js';
import { ControlRequestHandler } from './control-requests.js';
import { foxgloveSettings, type FoxgloveSettings } from './settings.js';
import { LEGACY_PROTOCOL, ClientConnection } from './client-connection.js';

/** Two subprotocol names for the same protocol. Current Foxglove requests the first, and older clients the second. */
const PROTOCOLS = ['foxglove.sdk.v1', LEGACY_PROTOCOL];
const MAX_REQUEST_BYTES = 64 * 1024;
const MAX_CLIENTS = 64;
const TRY_AGAIN_LATER = 1013;
/**
 * Idle time before TCP keep-alive probes start, so that a dead connection is eventually removed from the client count.
 */
const KEEP_ALIVE_MS = 15_000;
const CLOSE_TIMEOUT_MS = 500;
const GOING_AWAY = 1001;

/**
 * Origins of the web app and of desktop apps. "null" is excluded because any page can send it from a sandboxed iframe.
 */
const KNOWN_ORIGINS = ['https://app.foxglove.dev', 'file://'];
const LOOPBACK_ORIGIN = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/;

const isLoopback = (address: string) => /^(127\.|::1$)/.test(address);

const CAMERA_TOPICS: Topic<unknown>[] = [TOPICS.rgb, TOPICS.depth, TOPICS.cameraInfo];
/** No transform connects the ground-truth frame to the map frame, so a client could not display these topics. */
const GROUND_TRUTH_TOPICS: Topic<unknown>[] = [TOPICS.truthPath, TOPICS.truthOriginalFrame, TOPICS.truthSurface];

export interface FoxgloveServer {
  readonly url: string;
  /** URL that opens the Foxglove web app connected to this server. */
  readonly appUrl: string;
  getClientCount(): number;
  close(): Promise<void>;
}

/**
 * Starts a Foxglove WebSocket server for the topics, services and parameters on `bus`. Resolves once it is listening.
 */
export async function startFoxgloveServer(
  bus: Bus,
  settings: FoxgloveSettings,
  reporter: Reporter,
): Promise<FoxgloveServer> {
  const { port, host, allowOrigins, control } = settings;
  let { bandwidth } = settings;
  bus.parameters.declareParameters(foxgloveSettings, settings, { bandwidth: (value) => (bandwidth = value) });
  const channels = [...Object.values<Topic<unknown> | Topic<unknown>[]>(TOPICS), OPTIONAL_INPUT_TOPICS.tfStatic]
    .flat()
    .filter((topic) => !GROUND_TRUTH_TOPICS.includes(topic))
    .map(
      (topic, index) =>
        new FoxgloveChannel(index + 1, bus, topic, CAMERA_TOPICS.includes(topic) ? { reliable: false } : {}),
    );

  const server = new WebSocketServer({
    port,
    host,
    maxPayload: MAX_REQUEST_BYTES,
    autoPong: false,
    verifyClient: createOriginCheck([...KNOWN_ORIGINS, ...allowOrigins], reporter),
    handleProtocols: (offered) => PROTOCOLS.find((protocol) => offered.has(protocol)) ?? false,
  });
  server.on('connection', (socket, request) => {
    // The `ws` library closes the connection itself, with the close code for the error.
    socket.on('error', () => {});
    if (server.clients.size > MAX_CLIENTS)
      return socket.close(TRY_AGAIN_LATER, `${MAX_CLIENTS} viewers are connected already.`);
    request.socket.setKeepAlive(true, KEEP_ALIVE_MS);
    const allowsChanges = control || isLoopback((server.address() as AddressInfo).address);
    new ClientConnection(socket, channels, new ControlRequestHandler(bus, allowsChanges), () => 1e6 * bandwidth);
  });
  await once(server, 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new UserError(
      error.code === 'EADDRINUSE'
        ? `port ${port} is in use, perhaps by another semfuse or a Foxglove bridge. Choose another with --port (0 picks a free one)`
        : `the Foxglove server cannot listen with --host ${host} --port ${port}: ${getErrorMessage(error)}`,
    );
  });
  server.on('error', (error) => reporter.warn(`Foxglove server: ${error.message}`));

  const bound = server.address() as AddressInfo;
  const address = ['0.0.0.0', '::'].includes(bound.address) ? '127.0.0.1' : bound.address;
  const url = `ws://${address.includes(':') ? `[${address}]` : address}:${bound.port}`;
  return {
    url,
    appUrl: `https://app.foxglove.dev/~/view?ds=foxglove-websocket&ds.url=${url}`,
    getClientCount: () => server.clients.size,
    async close() {
      const sockets = [...server.clients];
      server.close();
      const killTimer = setTimeout(() => sockets.forEach((socket) => socket.terminate()), CLOSE_TIMEOUT_MS);
      await Promise.all(
        sockets.map((socket) => new Promise((resolve) => socket.once('close', resolve).close(GOING_AWAY))),
      );
      clearTimeout(killTimer);
    },
  };
}

/**
 * Returns a check of the Origin header, since any web page can connect to loopback. Browsers always send the header;
 * clients without it are accepted.
 */
function createOriginCheck(allowed: readonly string[], reporter: Reporter): VerifyClientCallbackAsync {
  let lastRejectedOrigin: string | undefined;
  return ({ origin }, respond) => {
    if (origin === undefined || allowed.includes(origin) || LOOPBACK_ORIGIN.test(origin)) return respond(true);
    if (origin !== lastRejectedOrigin) {
      reporter.warn(
        `Rejected a connection from origin ${JSON.stringify(origin)}. If you trust that origin, add it to --allow-origins.`,
      );
    }
    lastRejectedOrigin = origin;
    respond(false, 403);
  };
}
