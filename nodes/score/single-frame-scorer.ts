import { toHeader } from '../../msgs/stamps.js';
import type { SingleFrameRecord } from '../../pipeline/run-record.js';
import { aggregateFrameScores } from '../../scoring/evaluation/run-frames.js';
import {
  mergeLabelAccumulators,
  aggregateLabelScores,
  type LabelAccumulator,
} from '../../scoring/metrics/label-metrics.js';
import type { RunScores } from '../../scoring/metrics/run-scores.js';
import type { Bus } from '../bus/bus.js';
import { FRAME_IDS, TOPICS } from '../topics.js';
import { toMetricsMessage } from './metrics.js';

/** The scorer node for single-frame runs, which have neither a trajectory nor a single map to subscribe to. */
export class SingleFrameScorerNode {
  readonly frameScores: SingleFrameRecord[] = [];
  readonly #publisher;
  #accumulated: LabelAccumulator[] = [];

  constructor(bus: Bus) {
    this.#publisher = bus.advertise(TOPICS.metrics);
  }

  addFrame(frameNumber: number, accumulator: LabelAccumulator): void {
    const { accuracy, miou, coverage } = aggregateLabelScores([accumulator]);
    this.frameScores.push({ number: frameNumber, accuracy, miou, coverage });
    this.#accumulated = [mergeLabelAccumulators([...this.#accumulated, accumulator])];
  }

  /** Returns the scores aggregated over the pixels of all frames so far. */
  getScores(): RunScores {
    return { labels: aggregateFrameScores(this.#accumulated, this.frameScores.length, 'each still mapped alone') };
  }

  publishScores(stampS: number, isFinal: boolean): RunScores {
    const scores = this.getScores();
    this.#publisher.publish(toMetricsMessage(toHeader(stampS, FRAME_IDS.map), isFinal, scores));
    return scores;
  }
}
