import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { openDefaultModel } from './dinov2-network.js';

describe('the default model', () => {
  const cases = [
    ['cpu', () => {}, 'balanced'],
    ['webgpu', () => {}, 'balanced'],
    ['cuda', () => {}, 'accurate'],
    ['cuda', () => setTimeout(130), 'balanced', /accurate takes \d+ ms/],
    ['cuda', () => Promise.reject(new Error('out of memory')), 'balanced', /did not start: out of memory/],
  ];
  for (const [provider, computeScores, expected, expectedMessage = /^$/] of cases) {
    it(`is ${expected} on ${provider}, and logs ${expectedMessage}`, async () => {
      const [running, messages] = [new Set(), []];
      const openSize = async (name) => running.add(name) && { name, computeScores, close: () => running.delete(name) };
      const recordMessage = (message) => messages.push(message);
      assert.equal(
        (await openDefaultModel(provider, openSize, { ...SILENT_REPORTER, info: recordMessage, warn: recordMessage }))
          .name,
        expected,
      );
      assert.deepEqual([...running], [expected]);
      assert.match(messages.join(), expectedMessage);
    });
  }
});
