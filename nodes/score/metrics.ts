import type { Metrics } from '../../msgs/semfuse.js';
import type { Header } from '../../msgs/standard.js';
import type { RunScores } from '../../scoring/metrics/run-scores.js';

/** Rounds a metric for display, because Foxglove shows all digits that it receives. */
const roundMetric = (value = NaN, decimalPlaces = 4): number => Number(value.toFixed(decimalPlaces));

export function toMetricsMessage(
  header: Header,
  isFinal: boolean,
  { ate, latestErrorM, labels }: RunScores,
  problem = '',
): Metrics {
  return {
    header,
    final: isFinal,
    problem,
    ate_rmse_m: roundMetric(ate?.rmse, 6),
    ate_pairs: ate?.pairs ?? 0,
    latest_error_m: roundMetric(latestErrorM, 6),
    label_set: labels?.labelSet ?? '',
    accuracy: roundMetric(labels?.accuracy),
    miou: roundMetric(labels?.miou),
    fiou: roundMetric(labels?.fiou),
    coverage: roundMetric(labels?.coverage),
    protocol: labels?.protocol ?? '',
    classes: (labels?.classes ?? [])
      .filter(({ iou }) => !Number.isNaN(iou))
      .sort((a, b) => b.points - a.points)
      .map((scores) => ({ ...scores, accuracy: roundMetric(scores.accuracy), iou: roundMetric(scores.iou) })),
  };
}
