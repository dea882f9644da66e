import { Throttle } from '../../core/runtime/rate-limit.js';
import type { Publisher } from '../bus/bus.js';

/** Maximum fraction of the mapper's time that one topic takes, at any map size. */
const MAX_DUTY_CYCLE = 0.02;

/** Publishes expensive messages lazily: only with a subscriber, after a change, and at a limited rate. */
export class ThrottledPublisher<Message> {
  readonly #throttle: Throttle;
  #publishedRevision: number | undefined;
  #subscriberCount = 0;

  constructor(
    private readonly publisher: Publisher<Message>,
    minIntervalMs: number,
  ) {
    this.#throttle = new Throttle({ minIntervalMs, maxDutyCycle: MAX_DUTY_CYCLE });
  }

  /** `revision` must change whenever the message would. `isForced` ignores the rate limit. */
  async publishIfDue(revision: number, createMessage: () => Message | Promise<Message>, isForced: boolean) {
    const subscriberCount = this.publisher.getSubscriberCount();
    // A new subscriber needs the current revision even if no other follows.
    if (subscriberCount > this.#subscriberCount) this.#publishedRevision = undefined;
    this.#subscriberCount = subscriberCount;
    if (subscriberCount === 0 || revision === this.#publishedRevision || !(isForced || this.#throttle.isReady)) return;
    await this.#throttle.run(async () => this.publisher.publish(await createMessage()));
    this.#publishedRevision = revision;
  }
}
