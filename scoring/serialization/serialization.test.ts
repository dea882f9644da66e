import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { STORED_DIRECTORY } from '../../testing/datasets.js';
import { aggregateBenchmarkResults } from '../benchmark/results.js';
import { serializeResults } from './results.js';
import { METHOD_RESULT_CODEC, ACCUMULATORS_CODEC } from './step-results.js';
import { deserializeViews, serializeViews } from './views.js';

for (const release of readdirSync(STORED_DIRECTORY)) {
  describe(`the benchmark files of semfuse ${release}`, () => {
    const readJson = (path) => JSON.parse(readFileSync(join(STORED_DIRECTORY, release, 'benchmark', path), 'utf8'));
    const assertSameJson = (actual, expected) => assert.equal(JSON.stringify(actual), JSON.stringify(expected));
    const storedResult = readJson('scenes/bag/made/online/done.json').value;
    const storedAccumulators = readJson('scenes/bag/scored/online/done.json').value;

    it('are byte-identical after deserialization and serialization', () => {
      assertSameJson(METHOD_RESULT_CODEC.serialize(METHOD_RESULT_CODEC.deserialize(storedResult)), storedResult);
      assertSameJson(
        ACCUMULATORS_CODEC.serialize(ACCUMULATORS_CODEC.deserialize(storedAccumulators)),
        storedAccumulators,
      );
      const storedViews = readJson('scenes/bag/scored/online/views.json');
      assertSameJson(serializeViews(deserializeViews(storedViews)), storedViews);
    });

    it('give the stored results.json from the stored step results', () => {
      const expected = readJson('results.json');
      const scene = { name: 'bag' };
      const row = { name: 'online', method: 'online', settings: expected.rows[0].settings, untrained: false };
      const { name, description, classes, protocol } = expected;
      const plan = { name, description, classes, protocol, scenes: [scene], methodConfigs: [row] };
      const accumulators = ACCUMULATORS_CODEC.deserialize(storedAccumulators);
      const sceneResult = { methodConfig: row, scene, accumulators, ...METHOD_RESULT_CODEC.deserialize(storedResult) };
      assertSameJson(serializeResults(aggregateBenchmarkResults(plan, [sceneResult])), expected);
    });
  });
}
