// The types of a parsed benchmark configuration and of the method registry.
import { createHash } from 'node:crypto';
import type { z } from 'zod';
import type { LabelSetName } from '../../core/labels/labels.js';
import type { ObjectSource, ScoringProtocol } from '../metrics/options.js';

/** Setting values from the YAML file, with camel-case keys and absolute paths. */
export type BenchmarkSettings = Readonly<Record<string, string | number | boolean>>;

export interface ScoringConfig {
  readonly classes: LabelSetName;
  readonly protocol: ScoringProtocol;
  readonly objects?: ObjectSource;
  /** Whether to write submission files for ScanNet's evaluation server. */
  readonly submission: boolean;
}

export interface MethodDefinition {
  readonly settings: z.ZodObject;
  /**
   * A mapper builds a map, a labeler labels a mesh or a mapper's map, and an external method supplies existing results.
   */
  readonly role: 'mapper' | 'labeler' | 'external';
  /** Returns an error message if `settings` are invalid for this method. */
  validateSettings?(settings: BenchmarkSettings, scoring: ScoringConfig): string | undefined;
  isUntrained?(settings: BenchmarkSettings): boolean;
}

export interface MethodRegistry {
  readonly methods: Readonly<Record<string, MethodDefinition>>;
  /** The schemas of a scene's reader settings and of its simulation settings. */
  readonly scene: z.ZodObject;
  readonly simulation: z.ZodObject;
}

export interface PlannedScene {
  readonly name: string;
  /** The name of the list entry that this scene was expanded from. */
  readonly group?: string;
  /** Exactly one of `path` and `simulation` is set. */
  readonly path?: string;
  readonly simulation?: BenchmarkSettings;
  readonly settings: BenchmarkSettings;
}

/** One method with one combination of settings. It becomes one row of the result tables. */
export interface MethodConfig {
  readonly name: string;
  readonly method: string;
  readonly settings: BenchmarkSettings;
  /** The earlier configuration whose map this one labels. */
  readonly input?: MethodConfig;
  readonly scenes: readonly PlannedScene[];
  readonly untrained: boolean;
}

export interface BenchmarkPlan extends ScoringConfig {
  readonly name: string;
  readonly description: string;
  readonly scenes: readonly PlannedScene[];
  readonly methodConfigs: readonly MethodConfig[];
}

/** In a path, this is replaced by the scene's name. */
export const SCENE_PLACEHOLDER = '{scene}';

export function substituteSceneName(settings: BenchmarkSettings, name: string): BenchmarkSettings {
  return Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [
      key,
      typeof value === 'string' ? value.replaceAll(SCENE_PLACEHOLDER, () => name) : value,
    ]),
  );
}

export const computeJsonHash = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('hex');

/**
 * Returns a short lowercase ASCII `name` unchanged. Any other gets a hash suffix, so that distinct names stay distinct
 * on case-insensitive file systems.
 */
export function toSafeFileName(name: string): string {
  if (/^[a-z0-9][a-z0-9_.-]{0,79}$/.test(name)) return name;
  const tokens = name.toLowerCase().match(/[a-z0-9_]+(\.\d+)?/g) ?? [];
  return [...tokens.slice(0, 8).map((token) => token.slice(0, 20)), computeJsonHash(name).slice(0, 6)].join('-');
}
