import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { Throttle, TokenBucket } from './rate-limit.js';

describe('rate limits', () => {
  let nowMs;
  const readClock = () => nowMs;
  beforeEach(() => void (nowMs = 0));

  describe('Throttle', () => {
    it('starts ready, and blocks for exactly the interval', () => {
      const throttle = new Throttle({ minIntervalMs: 100 }, readClock);
      assert.ok(throttle.isReady);
      throttle.startInterval();
      nowMs = 99;
      assert.deepEqual([throttle.isReady, throttle.remainingMs], [false, 1]);
      nowMs = 100;
      assert.ok(throttle.isReady);
      throttle.startInterval(7);
      assert.equal(throttle.remainingMs, 7);
    });

    it('counts the interval from the start of an operation, and lengthens it to keep maxDutyCycle', async () => {
      const throttle = new Throttle({ minIntervalMs: 100, maxDutyCycle: 0.1 }, readClock);
      await throttle.run(() => (nowMs += 5));
      assert.equal(throttle.remainingMs, 95);
      await throttle.run(() => (nowMs += 50));
      assert.equal(throttle.remainingMs, 450);
    });

    it('stays ready after an operation fails', async () => {
      const throttle = new Throttle({ minIntervalMs: 100 }, readClock);
      await assert.rejects(throttle.run(() => Promise.reject(new Error('failed'))));
      assert.ok(throttle.isReady);
    });
  });

  describe('TokenBucket', () => {
    it('repays a negative balance at tokensPerS, and refills only to capacity', () => {
      const bucket = new TokenBucket({ tokensPerS: 100, capacity: 10 }, readClock);
      bucket.consume(30);
      assert.deepEqual([bucket.balance, bucket.remainingMs, bucket.tryConsume()], [-20, 200, false]);
      nowMs = 250;
      assert.deepEqual([bucket.balance, bucket.remainingMs], [5, 0]);
      nowMs = 60_000;
      assert.deepEqual([bucket.tryConsume(11), bucket.tryConsume(10), bucket.balance], [false, true, 0]);
    });

    it('never grants more than capacity plus the refill, for any request times', async () => {
      const property = fc.property(fc.array(fc.nat(30), { minLength: 50, maxLength: 200 }), (delaysMs) => {
        const [startedMs, bucket] = [nowMs, new TokenBucket({ tokensPerS: 20, capacity: 5 }, readClock)];
        let grantedCount = 0;
        for (const delayMs of delaysMs) {
          nowMs += delayMs;
          if (bucket.tryConsume()) grantedCount++;
        }
        assert.ok(grantedCount >= 5 && grantedCount <= 5 + (nowMs - startedMs) / 50);
      });
      await fc.assert(property, { seed: 1 });
    });
  });
});
