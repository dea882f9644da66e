// Handles a request to score files. Runs in a worker thread.
import type { Reporter } from '../../core/runtime/reporter.js';
import { UserError } from '../../core/runtime/errors.js';
import type { ScoreServiceRequest } from '../../msgs/services.js';
import { runWithRootDirectory } from '../../scoring/evaluation/path-sandbox.js';
import type { ScoreKind } from '../../scoring/evaluation/request.js';
import { scoreFiles } from '../../scoring/evaluation/score-files.js';
import { serializeScoreResponse } from '../../scoring/serialization/scores.js';

/** Parses options written as flags (`--max-gap 1`), ROS parameters (`max_gap:=1`) or JSON keys (`maxGap: 1`). */
function parseOptions(args: readonly string[]): Record<string, string> {
  const entries = args.map((arg) => {
    const [, name, value] = /^(?:--)?(\w[\w-]*)(?:\s*(?::?=|:)\s*|\s+)(\S.*)$/.exec(arg.trim()) ?? [];
    if (!name) throw new UserError(`the option ${JSON.stringify(arg)} should be NAME=VALUE`);
    return [name.replace(/[-_](\w)/g, (_, letter: string) => letter.toUpperCase()), value] as const;
  });
  return Object.fromEntries(entries);
}

/** Scores the requested files, which must be inside `directory`, and returns the serialized scores and any warnings. */
export async function handleScoreRequest(
  { kind, reference, estimate, options }: ScoreServiceRequest,
  directory: string,
) {
  const warnings = new Set<string>();
  const recordWarning = (message: string) => void warnings.add(message);
  const reporter: Reporter = { info: recordWarning, warn: recordWarning, progress() {} };
  const request = { kind: kind as ScoreKind, reference, estimate, options: parseOptions(options.filter(Boolean)) };
  const result = await runWithRootDirectory(directory, () => scoreFiles(request, reporter));
  return { scores: serializeScoreResponse(request, result), warnings: [...warnings] };
}
