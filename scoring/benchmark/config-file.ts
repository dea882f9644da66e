// Parses the values of a benchmark's YAML file, and collects all errors with their line numbers before throwing.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { isMap, isNode, isScalar, isSeq } from 'yaml';
import type { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import { settingHelp, toDelimitedCase } from '../../core/runtime/settings.js';
import { truncateText } from '../../core/io/text-file.js';
import { readYaml, type YamlFile } from '../../core/io/yaml-file.js';
import { SCENE_PLACEHOLDER, type BenchmarkSettings } from './plan.js';

export type YamlPath = readonly (string | number)[];
export type ConfigVariables = Readonly<Record<string, string | undefined>>;
type SettingValue = BenchmarkSettings[string];

const VARIABLE_PATTERN = /\$\{(\w+)(?::-([^}]*))?\}/g;
const MAX_REPORTED_ERRORS = 20;

const isScalarValue = (value: unknown): value is SettingValue => ['string', 'number', 'boolean'].includes(typeof value);

export class BenchmarkConfigFile {
  readonly root: unknown;
  readonly #yaml: YamlFile;
  readonly #errors = new Map<string, number>();

  constructor(
    private readonly path: string,
    private readonly variables: ConfigVariables,
  ) {
    this.#yaml = readYaml(path);
    this.root = this.#yaml.root;
  }

  addError(yamlPath: YamlPath, cause: string): undefined {
    let node: unknown = this.#yaml.document.contents;
    let offset = 0;
    for (const segment of yamlPath) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === segment) : undefined;
      node = isSeq(node) ? node.get(segment, true) : pair?.value;
      const locatedNode = pair?.key ?? node;
      if (isNode(locatedNode) && locatedNode.range) offset = locatedNode.range[0];
    }
    const line = this.#yaml.getLineNumber(offset);
    this.#errors.set(`${this.path}, line ${line}: ${truncateText(cause)}`, line);
  }

  throwIfInvalid(): void {
    const errors = [...this.#errors].sort((a, b) => a[1] - b[1]).map(([text]) => text);
    const omittedCount = errors.splice(MAX_REPORTED_ERRORS).length;
    if (omittedCount > 0) errors.push(`and ${omittedCount} more errors`);
    if (errors.length > 0) throw new UserError(errors.join('\n'));
  }

  parseMapping(yamlPath: YamlPath, value: unknown, expected: string): Record<string, unknown> | undefined {
    if (typeof value === 'object' && value && !Array.isArray(value)) return value as Record<string, unknown>;
    return this.addError(yamlPath, `expected ${expected}`);
  }

  /** Returns the items of a list, or a single value as one item, each with its YAML path. */
  listItems(yamlPath: YamlPath, value: unknown): [YamlPath, unknown][] {
    if (!Array.isArray(value)) return [[yamlPath, value]];
    if (value.length === 0) this.addError(yamlPath, `${yamlPath.at(-1)} is an empty list`);
    return value.map((item, index) => [[...yamlPath, index], item]);
  }

  /** Parses a single-line name from its source text, so that 007 is not read as the number 7. */
  parseName(yamlPath: YamlPath, value: unknown): string | undefined {
    const node = this.#yaml.document.getIn(yamlPath, true);
    const rawName = isScalar(node) && typeof value === 'number' ? node.source : value;
    const name = isScalarValue(rawName) ? String(rawName).trim() : '';
    return /^\P{Cc}+$/u.test(name) ? name : this.addError(yamlPath, 'expected a name on one line');
  }

  /** Validates `rawValue` against `schema`, expands its variables, and makes it absolute if it is a path. */
  parseValue(yamlPath: YamlPath, rawValue: unknown, schema: z.ZodType): SettingValue | undefined {
    const key = yamlPath.findLast((segment) => typeof segment === 'string');
    if (!isScalarValue(rawValue))
      return this.addError(yamlPath, `${key} needs ${Array.isArray(rawValue) ? 'just one' : 'a'} value`);
    const value = typeof rawValue === 'string' ? this.#expandVariables(yamlPath, rawValue) : rawValue;
    if (value === undefined) return undefined;
    // The schemas coerce, and would otherwise convert true to 1 and an empty string to 0.
    const isCoercedToNumber =
      (typeof value === 'boolean' || value === '') && typeof schema.safeParse(value).data === 'number';
    const issue = isCoercedToNumber ? { message: 'expected a number' } : schema.safeParse(value).error?.issues[0];
    if (issue) return this.addError(yamlPath, `${key} cannot be ${JSON.stringify(value)}: ${issue.message}`);
    const placeholder = settingHelp.get(schema)?.value ?? '';
    if (typeof value !== 'string' || !/PATH|FILE|MAP/.test(placeholder)) return value;

    // A path that starts with a variable comes from the shell, so it is relative to the working directory.
    const leadingVariable = /^\$\{(\w+)/.exec(String(rawValue))?.[1];
    const path = resolve(
      leadingVariable && this.variables[leadingVariable] ? '' : dirname(this.path),
      value.replace(/^~(?=\/)/, homedir),
    );
    if (placeholder.split('|').includes(value)) return value;
    if (existsSync(path) || path.includes(SCENE_PLACEHOLDER)) return path;
    return placeholder.includes('NAME') && /^(default|none)$/.test(value)
      ? value
      : this.addError(yamlPath, `${path} does not exist`);
  }

  /**
   * Returns the key of `schema` that the last segment of `yamlPath` names. With `allowsPlural`, `voxel_sizes` also matches
   * `voxel_size`.
   */
  resolveSettingKey(
    yamlPath: YamlPath,
    schema: z.ZodObject,
    reservedKeys: readonly string[],
    allowsPlural = false,
  ): string | undefined {
    const rawKey = String(yamlPath.at(-1)).replaceAll('-', '_');
    const keys = Object.keys(schema.shape);
    const findKey = (suffix: string) => keys.find((key) => toDelimitedCase(key, '_') + suffix === rawKey);
    const validKeys = [...reservedKeys, ...keys.map((key) => toDelimitedCase(key, '_'))].join(', ');
    const key = findKey('') ?? (allowsPlural ? findKey('s') : undefined);
    return key ?? this.addError(yamlPath, `there is no setting ${yamlPath.at(-1)} here, only ${validKeys}`);
  }

  /** Parses each entry of a mapping as one setting of `schema`, except for the keys in `reservedKeys`. */
  parseSettingEntries(
    yamlPath: YamlPath,
    entry: Record<string, unknown>,
    schema: z.ZodObject,
    reservedKeys: readonly string[] = [],
  ) {
    const settings: Record<string, SettingValue> = {};
    for (const [rawKey, rawValue] of Object.entries(entry)) {
      const key = reservedKeys.includes(rawKey)
        ? undefined
        : this.resolveSettingKey([...yamlPath, rawKey], schema, reservedKeys);
      if (!key) continue;
      if (key in settings) this.addError([...yamlPath, rawKey], `${toDelimitedCase(key, '_')} is given twice`);
      const valueSchema = schema.shape[key] as z.ZodType;
      const value = this.parseValue([...yamlPath, rawKey], joinListValue(rawValue, valueSchema), valueSchema);
      if (value !== undefined) settings[key] = value;
    }
    return settings;
  }

  #expandVariables(yamlPath: YamlPath, text: string): string | undefined {
    const unset = [...text.matchAll(VARIABLE_PATTERN)].find(([, name, fallback]) => !this.variables[name] && !fallback);
    if (unset)
      return this.addError(yamlPath, `${unset[1]} is not set: add ${unset[1]}=... to the command, or export it`);
    return text.replace(VARIABLE_PATTERN, (_, name: string, fallback: string) => this.variables[name] || fallback);
  }
}

/** Joins the items with commas, as in a flag, if `schema` describes a list-valued setting such as intrinsics. */
export function joinListValue(rawValue: unknown, schema: z.ZodType): unknown {
  const isListSetting =
    Array.isArray(rawValue) && rawValue.every(isScalarValue) && Array.isArray(schema.safeParse(rawValue).data);
  return isListSetting ? rawValue.join() : rawValue;
}
