// Parses ROS parameter overrides, because rclnodejs ignores those under a fully qualified node name and throws on
// integer arrays.
import { parse } from 'yaml';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import { readYaml } from '../../core/io/yaml-file.js';

export interface ParameterOverride {
  /** Node name pattern, in which `*` matches one name segment and `**` matches any number of segments. */
  readonly nodePattern: string;
  readonly name: string;
  readonly value: unknown;
}

/** Extracts `-p`, `--param` and `--params-file` from the `--ros-args` sections. The remaining arguments are for rcl. */
export function splitOverrides(argv: readonly string[]): { overrides: ParameterOverride[]; remainingArgs: string[] } {
  const overrides: ParameterOverride[] = [];
  const remainingArgs: string[] = [];
  let inRosArgs = false;
  for (let index = 0; index < argv.length; index++) {
    const arg = argv[index];
    if (arg === '--ros-args' || arg === '--') inRosArgs = arg === '--ros-args';
    if (!inRosArgs || !['-p', '--param', '--params-file'].includes(arg)) {
      remainingArgs.push(arg);
      continue;
    }
    if (++index === argv.length) throw new UserError(`${arg} needs a value`);
    try {
      overrides.push(...(arg === '--params-file' ? readOverridesFile(argv[index]) : [parseOverrideRule(argv[index])]));
    } catch (error) {
      throw new UserError(`cannot use ${arg} ${argv[index]}: ${getErrorMessage(error).split('\n')[0]}`);
    }
  }
  return { overrides, remainingArgs };
}

/** Returns the parameter values for the node `fullName`, such as `/robot/mapper`. Later overrides take precedence. */
export function getNodeParameters(fullName: string, overrides: readonly ParameterOverride[]): Record<string, unknown> {
  const splitName = (name: string) => name.split('/').filter(Boolean);
  const matchesNode = ({ nodePattern }: ParameterOverride) =>
    matchesPattern(splitName(nodePattern), splitName(fullName)) || nodePattern === splitName(fullName).at(-1);
  return Object.fromEntries(overrides.filter(matchesNode).map(({ name, value }) => [name, value]));
}

function matchesPattern(pattern: string[], name: string[]): boolean {
  const [first, ...remainingPattern] = pattern;
  if (first === '**')
    return matchesPattern(remainingPattern, name) || (name.length > 0 && matchesPattern(pattern, name.slice(1)));
  if (pattern.length === 0 || name.length === 0) return pattern.length === name.length;
  return (first === '*' || first === name[0]) && matchesPattern(remainingPattern, name.slice(1));
}

function parseOverrideRule(rule: string): ParameterOverride {
  const match = /^(?:([\w/]+):)?([\w./]+):=(.+)$/s.exec(rule);
  if (!match) throw new Error('expected NAME:=VALUE');
  const [, nodePattern = '/**', name, value] = match;
  return { nodePattern, name, value: parse(value) };
}

function readOverridesFile(path: string): ParameterOverride[] {
  return [...iterateLeaves(readYaml(path).root ?? {}, [])].map(([keys, value]) => {
    const index = keys.indexOf('ros__parameters');
    if (index < 1 || index === keys.length - 1) {
      throw new Error(`"${keys.join(': ')}" is not a value under a node's name and "ros__parameters"`);
    }
    return { nodePattern: keys.slice(0, index).join('/'), name: keys.slice(index + 1).join('.'), value };
  });
}

/**
 * Yields each leaf value with its key path. A key with a null value, such as one whose children are commented out, is
 * skipped.
 */
function* iterateLeaves(tree: unknown, keys: string[]): Generator<[keys: string[], value: unknown]> {
  if (typeof tree !== 'object' || Array.isArray(tree)) yield [keys, tree];
  else for (const [key, subtree] of Object.entries(tree ?? {})) yield* iterateLeaves(subtree, [...keys, key]);
}
