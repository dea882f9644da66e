import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { getCachePath } from '../core/runtime/cache.js';
import { UserError } from '../core/runtime/errors.js';
import type { ScalingResult, ResourceMeasurement } from './scaling.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PYTHON_PACKAGES = [
  'open3d-cpu==0.20.0',
  'scipy',
  'evo',
  'rosbags',
  'pyorbslam3==0.1.1',
  'opencv-python-headless',
];
/** Python versions for the baselines. pyorbslam3 has no wheel for Python 3.14 or later. */
const BASELINE_PYTHONS = ['python3.13', 'python3.12', 'python3.11'];

function findBaselinePython(): string {
  const python = BASELINE_PYTHONS.find((name) => spawnSync(name, ['--version']).status === 0);
  if (python) return python;
  throw new UserError(`the baselines require one of ${BASELINE_PYTHONS.join(', ')} on PATH, or SEMFUSE_TEST_PYTHON`);
}

const USAGE_HOOK_URL = new URL('./usage-hook.js', import.meta.url).href;

/** One row of a suite's result table. `atMost` and `atLeast` are optional pass thresholds for `value`, in `unit`. */
export interface Measurement {
  readonly name: string;
  readonly value: number;
  readonly unit: string;
  readonly atMost?: number;
  readonly atLeast?: number;
}

export type Suite = (context: BenchContext) => Promise<(Measurement | ScalingResult)[]>;

export interface TimedResult<Json> extends ResourceMeasurement {
  readonly json: Json;
}

export async function executeProgram(command: string, args: string[], env = process.env): Promise<string> {
  return (await promisify(execFile)(command, args, { env, maxBuffer: 2 ** 28 })).stdout;
}

/** Services shared by the suites: dataset paths, baseline programs, temporary directories and command timing. */
export class BenchContext {
  readonly #dataDirectory = resolve(process.env.SEMFUSE_TEST_DATA ?? join(ROOT, '../shared/data'));
  readonly #tempDirectory = mkdtempSync(join(tmpdir(), 'semfuse-bench-'));

  /** Returns a path under the dataset directory. Throws if it does not exist. */
  getDataPath(...parts: string[]): string {
    const path = join(this.#dataDirectory, ...parts);
    if (!existsSync(path))
      throw new UserError(`${path} does not exist. Set SEMFUSE_TEST_DATA to the dataset directory.`);
    return path;
  }

  /** Returns the path of a baseline script in `peers/`, a sibling of the dataset directory. */
  getBaselineScriptPath(name: string): string {
    return this.getDataPath('../peers', name);
  }

  /** Creates an empty directory, which `close` removes. */
  createTempDirectory(): string {
    return mkdtempSync(join(this.#tempDirectory, 'case-'));
  }

  /**
   * Returns the path of `program` in the baselines' Python environment. If SEMFUSE_TEST_PYTHON is unset, a virtual
   * environment is created in the cache on first use.
   */
  async getPythonProgram(program = 'python'): Promise<string> {
    if (process.env.SEMFUSE_TEST_PYTHON) return join(process.env.SEMFUSE_TEST_PYTHON, '..', program);
    const binDirectory = getCachePath('bench-python', 'bin');
    if (!existsSync(join(binDirectory, 'evo_ape'))) {
      console.error(`Installing the baselines into ${join(binDirectory, '..')} (once)...`);
      await executeProgram(findBaselinePython(), ['-m', 'venv', join(binDirectory, '..')]);
      await executeProgram(join(binDirectory, 'pip'), ['install', ...PYTHON_PACKAGES]);
    }
    return join(binDirectory, program);
  }

  /** Measures the wall time of a program of the baselines' Python environment, from start to exit. */
  async timeBaseline(program: string, ...args: string[]): Promise<ScalingResult['baseline']> {
    const [command, startMs] = [await this.getPythonProgram(program), performance.now()];
    await executeProgram(command, args);
    return { name: program, wallS: (performance.now() - startMs) / 1000 };
  }

  /** Runs `semfuse ARGS --json` in a child process, and returns its parsed output and resource usage. */
  async runSemfuse<Json>(...args: string[]): Promise<TimedResult<Json>> {
    const usageFile = join(this.createTempDirectory(), 'usage.json');
    const command = ['--import', USAGE_HOOK_URL, join(ROOT, 'scripts/semfuse.cjs'), ...args, '--json'];
    const startMs = performance.now();
    const output = await executeProgram(process.execPath, command, { ...process.env, USAGE_FILE: usageFile });
    const wallS = (performance.now() - startMs) / 1000;
    const resourceUsage = JSON.parse(readFileSync(usageFile, 'utf8')) as NodeJS.ResourceUsage & { peakMb: number };
    const cpuS = (resourceUsage.userCPUTime + resourceUsage.systemCPUTime) / 1e6;
    return { json: JSON.parse(output) as Json, wallS, cpuS, peakMb: resourceUsage.peakMb };
  }

  close(): void {
    rmSync(this.#tempDirectory, { recursive: true, force: true });
  }
}
