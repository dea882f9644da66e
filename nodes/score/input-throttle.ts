import { Throttle } from '../../core/runtime/rate-limit.js';
import type { ScorerInputs } from './subscriptions.js';

/**
 * A path or map is rescored in full, so its minimum interval is proportional to its size. Each uses about 5 % of a
 * core.
 */
const INTERVAL_MS_PER_POSE = 0.15;
const INTERVAL_MS_PER_POINT = 0.01;

/** Limits how often a new path or map is scored. Other inputs are not throttled. */
export class InputThrottle {
  readonly #pathThrottle = new Throttle();
  readonly #mapThrottle = new Throttle();
  #timer: NodeJS.Timeout | undefined;

  /** `onDue` is called when a deferred path or map may be scored. */
  constructor(private readonly onDue: () => void) {}

  get hasDeferredInput(): boolean {
    return this.#timer !== undefined;
  }

  /** Returns `latest`, but with the path or map of `previous` while its interval runs, unless `isForced`. */
  selectInputs(previous: ScorerInputs, latest: ScorerInputs, isForced: boolean): ScorerInputs {
    const { path, map } = latest;
    const delaysMs: number[] = [];
    const tryAccept = (throttle: Throttle, intervalMs: number): boolean => {
      const isAccepted = isForced || throttle.isReady;
      if (isAccepted) throttle.startInterval(intervalMs);
      else delaysMs.push(throttle.remainingMs);
      return isAccepted;
    };

    const selected = { ...latest };
    if (path && path !== previous.path && !tryAccept(this.#pathThrottle, INTERVAL_MS_PER_POSE * path.poses.length))
      selected.path = previous.path;
    if (map && map !== previous.map && !tryAccept(this.#mapThrottle, INTERVAL_MS_PER_POINT * map.width * map.height)) {
      selected.map = previous.map;
      selected.isMapUnlabeled = previous.isMapUnlabeled;
    }
    clearTimeout(this.#timer);
    this.#timer = delaysMs.length > 0 ? setTimeout(this.onDue, Math.min(...delaysMs)) : undefined;
    return selected;
  }
}
