// Each file is one request to an in-process Foxglove server on loopback, which must handle it and stay responsive.
import assert from 'node:assert/strict';
import { on, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { UserError } from '../../core/runtime/errors.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { openInProcessBus } from '../../nodes/bus/in-process.js';
import { startFoxgloveServer } from '../../nodes/foxglove/server.js';
import { foxgloveSettings } from '../../nodes/foxglove/settings.js';
import { SERVICES } from '../../nodes/topics.js';
import { createJsonSample } from './recordings.js';
import { concatBytes, packU32 } from './writers.js';

const HANDSHAKE = [
  'GET / HTTP/1.1',
  'Host: localhost',
  'Origin: http://localhost:8080',
  'Connection: Upgrade',
  'Upgrade: websocket',
  'Sec-WebSocket-Version: 13',
  `Sec-WebSocket-Key: ${'A'.repeat(22)}==`,
  'Sec-WebSocket-Protocol: foxglove.sdk.v1',
  '\r\n',
].join('\r\n');
const MASKED_PING = Uint8Array.of(0x89, 0x81, 0, 0, 0, 0, 7);
const MESSAGE_TOO_BIG = 1009;

/**
 * Sends `request`, if any, then two sequential probe requests, whose responses follow all responses to `request`.
 * Returns the server's error messages.
 */
async function sendRequest(url, request, binary) {
  const socket = new WebSocket(url, 'foxglove.sdk.v1');
  const [messages, closed] = [on(socket, 'message', { close: ['close'] }), once(socket, 'close')];
  const sendProbe = (id) => socket.send(JSON.stringify({ op: 'getParameters', parameterNames: [], id }));
  await once(socket, 'open');
  if (request) socket.send(request, { binary });
  sendProbe('first');
  const errorMessages = [];
  for await (const [data, isBinary] of messages) {
    const { op, id, message } = isBinary ? {} : JSON.parse(data);
    if (op === 'status' || op === 'serviceCallFailure') errorMessages.push(message);
    if (id === 'first') sendProbe('last');
    if (id !== 'last') continue;
    socket.terminate();
    return errorMessages;
  }
  const [code] = await closed;
  // Close code 1007 is for a text frame with invalid UTF-8.
  assert.ok(request && [MESSAGE_TOO_BIG, 1007].includes(code), `closed with ${code}`);
  return [`closed with ${code}`];
}

export async function createFoxgloveTarget() {
  const bus = openInProcessBus();
  bus.advertiseService(SERVICES.score, () => ({ success: true, message: '', warnings: [], json: '' }));
  const { url } = await startFoxgloveServer(bus, foxgloveSettings.parse({ port: 0, bandwidth: 1000 }), SILENT_REPORTER);
  const scoreRequest = { kind: 'labels', reference: 'a', estimate: 'b', options: ['classes=nyu13'] };
  const serviceId = Object.values(SERVICES).indexOf(SERVICES.score);
  const name = `${bus.nodeName}.bandwidth`;
  const bandwidthRequest = createJsonSample({ op: 'setParameters', parameters: [{ name, value: 1000 }], id: 'a' });
  return {
    files: {
      'subscribe.json': createJsonSample({ op: 'subscribe', subscriptions: [{ id: 1, channelId: 2 }] }),
      'unsubscribe.json': createJsonSample({ op: 'unsubscribe', subscriptionIds: [1] }),
      'get.json': createJsonSample({ op: 'getParameters', parameterNames: [name], id: 'a' }),
      'set.json': bandwidthRequest,
      'call.bin': concatBytes(
        '\x02',
        packU32(serviceId, 1, 3),
        'cdr',
        SERVICES.score.type.request.encode(scoreRequest),
      ),
      'stream.tcp': concatBytes(HANDSHAKE, MASKED_PING),
    },
    async read(path) {
      const bytes = readFileSync(path);
      if (path.endsWith('.tcp')) {
        // The server may close the connection before it has read all bytes.
        await buffer(connect(Number(new URL(url).port), '127.0.0.1').end(bytes)).catch(() => {});
        return assert.deepEqual(await sendRequest(url), []);
      }
      const [errorMessage] = await sendRequest(url, bytes, path.endsWith('.bin'));
      // Restore the bandwidth: a very low value is valid, and would slow the later cases.
      if (path.endsWith('set.json')) await sendRequest(url, JSON.stringify(bandwidthRequest.value), false);
      if (errorMessage) throw new UserError(errorMessage);
    },
  };
}
