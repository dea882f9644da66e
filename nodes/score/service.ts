import { statSync } from 'node:fs';
import { isUserError, getErrorMessage, UserError } from '../../core/runtime/errors.js';
import { JobQueue } from '../../core/runtime/job-queue.js';
import { startWorker, type WorkerHandle } from '../../core/runtime/worker.js';
import type { ScoreServiceResponse, ScoreServiceRequest } from '../../msgs/services.js';
import type { Bus } from '../bus/bus.js';
import { SERVICES } from '../topics.js';
import type { handleScoreRequest } from './request-handler.js';

const MAX_QUEUED_REQUESTS = 16;
const SUMMARY_METRIC_NAMES = {
  accuracy: 'accuracy',
  miou: 'mIoU',
  fiou: 'FIoU',
  fscore: 'F-score',
  ap: 'AP',
  ap50: 'AP50',
};

type SummaryMetrics = Partial<Record<keyof typeof SUMMARY_METRIC_NAMES, number>>;

export interface ScoreReport {
  readonly scores: SummaryMetrics & { readonly ate?: { readonly rmse: number }; readonly labels?: SummaryMetrics };
  readonly warnings: readonly string[];
}

function formatScoreSummary({ ate, labels, ...rest }: ScoreReport['scores']): string {
  const percentages = Object.entries(SUMMARY_METRIC_NAMES).flatMap(([key, name]) => {
    const fraction = (labels ?? rest)[key as keyof SummaryMetrics] ?? NaN;
    return Number.isNaN(fraction) ? [] : `${name} ${(100 * fraction).toFixed(1)} %`;
  });
  return [...(ate ? [`ATE ${ate.rmse.toFixed(6)} m`] : []), ...percentages].join(', ');
}

/**
 * Serves `/semfuse/score`. File requests are scored sequentially, in a worker thread that starts on the first request.
 */
export class ScoreService {
  readonly #unregisterService: () => void;
  #worker: WorkerHandle<{ handleScoreRequest: typeof handleScoreRequest }> | undefined;
  readonly #jobs = new JobQueue();
  #queuedCount = 0;
  #isClosed = false;

  /** `getLiveScores` returns the current scores of the subscribed topics. */
  constructor(
    bus: Bus,
    private readonly scoreDirectory: string | undefined,
    getLiveScores: () => Promise<ScoreReport>,
  ) {
    if (scoreDirectory !== undefined && !statSync(scoreDirectory, { throwIfNoEntry: false })?.isDirectory())
      throw new UserError(`the score directory ${scoreDirectory} is not a directory`);
    this.#unregisterService = bus.advertiseService(SERVICES.score, async (request): Promise<ScoreServiceResponse> => {
      try {
        const isEmpty = ![request.kind, request.reference, request.estimate, ...request.options].some(Boolean);
        const { scores, warnings } = await (isEmpty ? getLiveScores() : this.#enqueueRequest(request));
        return { success: true, message: formatScoreSummary(scores), warnings, json: JSON.stringify(scores) };
      } catch (error) {
        return { success: false, message: getErrorMessage(error), warnings: [], json: '' };
      }
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#unregisterService();
    await this.#worker?.close();
  }

  #enqueueRequest(request: ScoreServiceRequest): Promise<ScoreReport> {
    const { scoreDirectory } = this;
    if (!request.reference || !request.estimate)
      throw new UserError('name both a reference and an estimate, or leave the request empty for the live scores');
    if (scoreDirectory === undefined) {
      throw new UserError(
        'file requests are disabled. To allow the files in one directory, start with --score-folder DIR, or the parameter score_folder',
      );
    }
    if (this.#queuedCount >= MAX_QUEUED_REQUESTS)
      throw new UserError(`${MAX_QUEUED_REQUESTS} requests are already queued; retry later`);
    this.#queuedCount++;
    return this.#jobs.add(() => this.#scoreInWorker(request, scoreDirectory)).finally(() => this.#queuedCount--);
  }

  async #scoreInWorker(request: ScoreServiceRequest, directory: string): Promise<ScoreReport> {
    if (this.#isClosed) throw new UserError('the scorer is stopping');
    const worker = (this.#worker ??= startWorker(new URL('./request-handler.worker.js', import.meta.url)));
    try {
      return await worker.call((api) => api.handleScoreRequest(request, directory));
    } catch (error) {
      // The worker may have crashed, for example by running out of memory, so the next request starts a new one.
      if (!isUserError(error)) {
        this.#worker = undefined;
        await worker.close();
      }
      throw error;
    }
  }
}
