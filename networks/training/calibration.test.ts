import assert from 'node:assert/strict';
import { createSeededRandom } from '../../core/runtime/random.js';
import { fitBiasOffset, fitTemperature } from './calibration.js';

describe('calibration', () => {
  const random = createSeededRandom(1);
  const createSamples = (createSample) => Array.from({ length: 20_000 }, () => createSample(12 * random() - 6));

  it('recovers the temperature of an overconfident head', () => {
    const overconfident = createSamples((logit) => ({
      logits: Float32Array.of(1.7 * logit, 0),
      classFractions: random() < 1 / (1 + Math.exp(-logit)) ? [0, 255, 0] : [0, 0, 255],
    }));
    assert.ok(Math.abs(fitTemperature(overconfident) - 1.7) < 0.06);
  });

  it('recovers the decision boundary of an underconfident class, regardless of its annotated fraction', () => {
    for (const annotatedFraction of [1, 0.2]) {
      const underconfident = createSamples((logit) => ({
        logits: Float32Array.of(logit, 0),
        classFractions: [0, logit > -2 && random() < annotatedFraction ? 255 : 0, 0],
      }));
      assert.equal(fitBiasOffset(underconfident, 0), 2);
    }
  });
});
