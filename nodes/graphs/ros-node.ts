import type { z } from 'zod';
import type { Reporter } from '../../core/runtime/reporter.js';
import { parseSettings, toDelimitedCase } from '../../core/runtime/settings.js';
import { openRosBus, type RosBus } from '../bus/ros.js';

/** The command line before validation, as ROS parameters still have to be merged into it. */
export interface RawArguments {
  readonly flags: Record<string, unknown>;
  /** The arguments from `--ros-args` onward. */
  readonly rosArgs: string[];
}

/**
 * Flags take precedence over ROS parameters. An empty string counts as unset, because a launch file cannot omit a
 * parameter.
 */
function resolveSettings<Schema extends z.ZodObject>(
  schema: Schema,
  { overrides }: RosBus,
  flags: RawArguments['flags'],
) {
  // A negatable flag such as --no-loops parses as true when it is absent.
  const isProvided = (key: string) =>
    key in flags && !(flags[key] === true && (schema.shape[key] as z.ZodType).safeParse(undefined).data === true);
  const values = Object.keys(schema.shape).map((key) => {
    const override = overrides[toDelimitedCase(key, '_')] ?? '';
    return [key, isProvided(key) ? flags[key] : override === '' ? undefined : override] as const;
  });
  const formatSettingName = (key: string) =>
    isProvided(key) ? `--${toDelimitedCase(key, '-')}` : `the parameter ${toDelimitedCase(key, '_')}`;
  return parseSettings(schema, Object.fromEntries(values), formatSettingName);
}

/** Runs `operation` with a ROS 2 node named `name`, whose parameters are defined by `schema`, and then closes the node. */
export async function runRosNode<Schema extends z.ZodObject, Result>(
  name: string,
  schema: Schema,
  { flags, rosArgs }: RawArguments,
  reporter: Reporter,
  operation: (bus: RosBus, settings: z.output<Schema>) => Promise<Result>,
): Promise<Result> {
  const bus = await openRosBus(name, rosArgs, reporter);
  try {
    const names = ['use_sim_time', ...Object.keys(schema.shape).map((key) => toDelimitedCase(key, '_'))];
    const unknown = Object.keys(bus.overrides).filter((parameter) => !names.includes(parameter));
    // Only a warning, because one parameter file often configures several nodes under "/**".
    if (unknown.length > 0) reporter.warn(`${name} has no parameter ${unknown.join(' or ')}`);
    const settings = resolveSettings(schema, bus, flags);
    if (name !== RUN_NODE_NAME) bus.parameters.declareParameters(schema, settings);
    return await operation(bus, settings);
  } finally {
    await bus.close();
  }
}

/** Node name of `semfuse run`. Its components declare their own parameters, on a bus that may wrap the ROS bus. */
export const RUN_NODE_NAME = 'semfuse';
