import { isUserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';

export type ScoringStage = 'groundTruth' | 'trajectory' | 'labels' | 'offline';

/** Holds the current error of each scoring stage. Inputs that cannot be scored may be followed by valid ones. */
export class ScoringErrorLog {
  readonly #messagesByStage = new Map<ScoringStage, string>();
  /** Messages without their numbers, so that each kind of error is logged once. */
  readonly #loggedKinds = new Set<string>();

  constructor(private readonly reporter: Reporter) {}

  listMessages(includesStage: (stage: ScoringStage) => boolean = () => true): string[] {
    return [...this.#messagesByStage].flatMap(([stage, message]) => (includesStage(stage) ? message : []));
  }

  /** Returns the result and clears the stage's error, or records a `UserError` and returns undefined. */
  async runStage<Result>(stage: ScoringStage, operation: () => Promise<Result>): Promise<Result | undefined> {
    try {
      const result = await operation();
      this.#messagesByStage.delete(stage);
      return result;
    } catch (error) {
      if (!isUserError(error)) throw error;
      this.#messagesByStage.set(stage, error.message);
      const kind = error.message.replace(/-?[\d.]+/g, '');
      if (!this.#loggedKinds.has(kind))
        this.reporter.warn(`cannot score the ${stage === 'trajectory' ? stage : 'map'}: ${error.message}`);
      this.#loggedKinds.add(kind);
    }
  }
}
