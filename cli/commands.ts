import { BENCHMARK_COMMAND } from './benchmark.js';
import type { Command } from './command.js';
import { CONVERT_COMMAND } from './convert.js';
import { DOCTOR_COMMAND } from './doctor.js';
import { EXPORT_COMMAND } from './export.js';
import { FIT_COMMAND } from './fit.js';
import { INFO_COMMAND } from './info.js';
import { LABEL_COMMAND } from './label.js';
import { NODE_COMMANDS } from './node.js';
import { RUN_COMMAND } from './run.js';
import { SCORE_COMMANDS } from './score.js';
import { SEGMENT_COMMAND } from './segment.js';
import { SIMULATE_COMMAND } from './simulate.js';

export const COMMANDS: readonly Command[] = [
  RUN_COMMAND,
  ...NODE_COMMANDS,
  INFO_COMMAND,
  CONVERT_COMMAND,
  SIMULATE_COMMAND,
  LABEL_COMMAND,
  ...SCORE_COMMANDS,
  BENCHMARK_COMMAND,
  SEGMENT_COMMAND,
  FIT_COMMAND,
  EXPORT_COMMAND,
  DOCTOR_COMMAND,
];
