import { hostname } from 'node:os';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { MapperStatus } from '../../msgs/semfuse.js';
import { toHeader } from '../../msgs/stamps.js';
import type { DiagnosticArray } from '../../msgs/standard.js';
import type { Bus, Publisher } from '../bus/bus.js';
import { TOPICS } from '../topics.js';
import type { CameraSubscriber } from './input/camera-subscriber.js';
import { formatMiddlewareHint } from './input/input-diagnostics.js';

const PERIOD_MS = 1000;
/** Number of reporting periods over which rates are averaged. */
const WINDOW_PERIODS = 3;
const LEVELS = { ok: 0, warn: 1, error: 2 };
const MAX_DROPPED_FRACTION = 0.2;
const DEGENERATE_WARNING =
  'tracking is degenerate: the scene does not constrain every direction of motion. ' +
  "Along the others the pose follows the robot's odometry with --poses prior, and is otherwise extrapolated";

export interface DiagnosticsSnapshot {
  readonly status: MapperStatus;
  readonly subscriber: CameraSubscriber | undefined;
  readonly warnings: string[];
  /** Error message of the most recent frame that could not be mapped. */
  readonly lastError: string | undefined;
}

function getCounts({ status: { frames, tracked, dropped, unreadable, labelled }, subscriber }: DiagnosticsSnapshot) {
  const [color = 0, depth = 0, info = 0] = subscriber
    ? [subscriber.statistics.color.count, subscriber.statistics.depth.count, subscriber.statistics.info.count]
    : [];
  return { timeS: performance.now() / 1000, frames, tracked, dropped, unreadable, labelled, color, depth, info };
}
type Counts = ReturnType<typeof getCounts>;

/** Publishes /diagnostics, and logs each warning once it has persisted for two reporting periods. */
export class DiagnosticsPublisher {
  readonly #publisher: Publisher<DiagnosticArray>;
  readonly #timer: NodeJS.Timeout;
  readonly #history: Counts[] = [];
  readonly #latenciesMs: number[] = [];
  /** Number of consecutive periods with each warning, keyed by its text with the numbers removed. */
  #warningAges = new Map<string, number>();

  constructor(
    private readonly bus: Bus,
    private readonly reporter: Reporter,
    getSnapshot: () => DiagnosticsSnapshot,
  ) {
    this.#publisher = bus.advertise(TOPICS.diagnostics);
    this.#history.push(getCounts(getSnapshot()));
    this.#timer = setInterval(() => this.#publishReport(getSnapshot()), PERIOD_MS);
  }

  /** Records the time from the arrival of a frame's images to the publication of its pose, in milliseconds. */
  recordLatency(latencyMs: number): void {
    this.#latenciesMs.push(latencyMs);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #publishReport(snapshot: DiagnosticsSnapshot): void {
    const counts = getCounts(snapshot);
    if (this.#history.push(counts) > WINDOW_PERIODS + 1) this.#history.shift();
    const getIncrease = (key: keyof Counts) => Math.max(counts[key] - this.#history[0][key], 0);
    const formatRate = (key: keyof Counts) => (getIncrease(key) / getIncrease('timeS') || 0).toFixed(1);

    const warnings = [...snapshot.warnings];
    // Camera infos are too small to be lost in transport, so their count equals the number of images sent.
    if (
      getIncrease('color') > 0 &&
      getIncrease('info') >= 10 * WINDOW_PERIODS &&
      getIncrease('color') < 0.7 * getIncrease('info')
    ) {
      warnings.push(
        `${formatRate('color')} color images per second are received for ${formatRate('info')} camera infos. Is this computer overloaded? If not: ${formatMiddlewareHint()}`,
      );
    }
    if (snapshot.status.tracking === 'degenerate' && getIncrease('tracked') > 0) warnings.push(DEGENERATE_WARNING);
    this.#logPersistentWarnings(warnings);
    if (getIncrease('unreadable') > 0) warnings.push(snapshot.lastError!);
    if (getIncrease('dropped') > MAX_DROPPED_FRACTION * getIncrease('depth'))
      warnings.push(`${formatRate('dropped')} frames per second are dropped`);

    const { status } = snapshot;
    const isStalled = warnings.length > 0 && getIncrease('tracked') === 0 && status.tracking !== 'paused';
    const isHealthy = warnings.length === 0 && ['tracking', 'paused'].includes(status.tracking);
    const latenciesMs = this.#latenciesMs.splice(0).sort((a, b) => a - b);
    const values = {
      tracking: status.tracking,
      color_hz: formatRate('color'),
      depth_hz: formatRate('depth'),
      mapped_hz: formatRate('frames'),
      labelled_hz: formatRate('labelled'),
      frames: status.frames,
      dropped: status.dropped,
      unreadable: status.unreadable,
      latency_median_ms: latenciesMs[latenciesMs.length >> 1]?.toFixed(1) ?? '',
      latency_max_ms: latenciesMs.at(-1)?.toFixed(1) ?? '',
      surfels: status.surfels,
      map_mb: status.map_mb.toFixed(1),
      memory_mb: (process.memoryUsage.rss() / 1e6).toFixed(0),
    };
    const report = {
      level: isHealthy ? LEVELS.ok : isStalled || status.tracking === 'lost' ? LEVELS.error : LEVELS.warn,
      name: `${this.bus.nodeName.slice(1)}: mapping`,
      message: warnings.join('; ') || status.tracking,
      hardware_id: hostname(),
      values: Object.entries(values).map(([key, value]) => ({ key, value: String(value) })),
    };
    this.#publisher.publish({ header: toHeader(Date.now() / 1000, ''), status: [report] });
  }

  #logPersistentWarnings(warnings: readonly string[]): void {
    const previousAges = this.#warningAges;
    this.#warningAges = new Map();
    for (const warning of warnings) {
      const key = warning.replace(/[\d.]+/g, '');
      this.#warningAges.set(key, (previousAges.get(key) ?? 0) + 1);
      if (this.#warningAges.get(key) === 2) this.reporter.warn(warning);
    }
  }
}
