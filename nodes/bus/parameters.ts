import { z } from 'zod';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import { parseSettings, settingHelp, toDelimitedCase } from '../../core/runtime/settings.js';
import type { ServiceType } from '../../msgs/codec.js';
import { fromParameterValue, toParameterValue } from '../../msgs/parameter-values.js';
import {
  PARAMETER_SERVICES,
  ParameterEvent,
  Trigger,
  type Parameter,
  type ParameterValue,
  type SetParametersResult,
} from '../../msgs/services.js';
import { toTime } from '../../msgs/stamps.js';
import type { Bus, SettingChangeHandlers, ParameterRegistry, Publisher, Topic } from './bus.js';

/** The standard ROS 2 topic on which every node publishes its parameter changes. */
export const PARAMETER_EVENTS: Topic<ParameterEvent> = {
  name: '/parameter_events',
  type: ParameterEvent,
  qos: { reliable: true, latched: false, depth: 100 },
};

/**
 * Name of a hidden service that identifies semfuse nodes, so that other nodes' parameters are not exposed to clients.
 */
export const MARKER_SERVICE_NAME = '_semfuse';

interface ParameterEntry {
  readonly schema: z.ZodType;
  readonly changeHandlers: ((value: never) => void)[];
  value: unknown;
}

/** Exposes a node's settings as ROS 2 parameters through the standard services, for `ros2 param` and Foxglove. */
export class ParameterServer implements ParameterRegistry {
  readonly #entries = new Map<string, ParameterEntry>();
  #events: Publisher<ParameterEvent> | undefined;

  constructor(private readonly getBus: () => Bus) {}

  declareParameters<Schema extends z.ZodObject>(
    schema: Schema,
    values: Partial<z.output<Schema>>,
    changeHandlers: SettingChangeHandlers<z.output<Schema>> = {},
  ): void {
    for (const key of Object.keys(schema.shape) as (keyof z.output<Schema> & string)[]) {
      const name = toDelimitedCase(key, '_');
      const entry = this.#entries.get(name) ?? {
        schema: schema.shape[key] as z.ZodType,
        changeHandlers: [],
        value: values[key],
      };
      this.#entries.set(name, entry);
      if (changeHandlers[key]) entry.changeHandlers.push(changeHandlers[key]);
    }
    this.#events ??= this.#advertiseServices();
  }

  /** Validates all values before applying any. */
  #setParameters(changes: readonly Parameter[]): SetParametersResult {
    try {
      const validated = changes.map(({ name, value }) => ({
        name,
        ...this.#validateChange(name, fromParameterValue(value)),
      }));
      for (const { name, entry, value } of validated) {
        for (const handleChange of entry.changeHandlers) handleChange(value as never);
        entry.value = value;
        const changed_parameters = [{ name, value: this.#getParameterValue(name) }];
        this.#events?.publish({ stamp: toTime(Date.now() / 1000), node: this.getBus().nodeName, changed_parameters });
      }
      return { successful: true, reason: '' };
    } catch (error) {
      if (!isUserError(error)) throw error;
      return { successful: false, reason: error.message };
    }
  }

  #validateChange(name: string, raw: unknown): { entry: ParameterEntry; value: unknown } {
    const entry = this.#entries.get(name);
    if (!entry) throw new UserError(`there is no parameter ${name}`);
    if (entry.changeHandlers.length === 0) throw new UserError(`${name} can be set only when the node starts`);
    // Numeric schemas coerce true to 1, so a boolean is passed as a string, which fails validation.
    const input = typeof raw === 'boolean' && typeof entry.value === 'number' ? String(raw) : raw;
    return { entry, value: parseSettings(z.object({ value: entry.schema }), { value: input }, () => name).value };
  }

  #getParameterValue(name: string): ParameterValue {
    const entry = this.#entries.get(name);
    const isInteger = entry && z.toJSONSchema(entry.schema, { unrepresentable: 'any' }).type === 'integer';
    return toParameterValue(entry?.value, isInteger);
  }

  #advertiseServices(): Publisher<ParameterEvent> {
    const bus = this.getBus();
    const advertiseService = <Request, Response>(
      name: string,
      type: ServiceType<Request, Response>,
      handler: (request: Request) => Response,
    ) => bus.advertiseService({ name: `${bus.nodeName}/${name}`, type }, handler);
    const types = PARAMETER_SERVICES;
    const getParameterValues = (names: readonly string[]) => names.map((name) => this.#getParameterValue(name));

    advertiseService('list_parameters', types.list_parameters, ({ prefixes }) => {
      const names = [...this.#entries.keys()].filter((name) => prefixes.length === 0 || prefixes.includes(name));
      return { result: { names } };
    });
    advertiseService('get_parameters', types.get_parameters, ({ names }) => ({ values: getParameterValues(names) }));
    advertiseService('get_parameter_types', types.get_parameter_types, ({ names }) => ({
      types: Uint8Array.from(getParameterValues(names), ({ type }) => type),
    }));
    advertiseService('describe_parameters', types.describe_parameters, ({ names }) => ({
      descriptors: names.map((name) => {
        const entry = this.#entries.get(name);
        const help = (entry && settingHelp.get(entry.schema)?.help) ?? '';
        // The help text of a boolean that defaults to true describes its --no- flag.
        const description = entry?.schema.safeParse(undefined).data === true ? `false: ${help}` : help;
        return {
          name,
          type: this.#getParameterValue(name).type,
          description,
          read_only: !entry?.changeHandlers.length,
        };
      }),
    }));
    advertiseService('set_parameters', types.set_parameters, ({ parameters }) => ({
      results: parameters.map((parameter) => this.#setParameters([parameter])),
    }));
    advertiseService('set_parameters_atomically', types.set_parameters_atomically, ({ parameters }) => ({
      result: this.#setParameters(parameters),
    }));
    advertiseService(MARKER_SERVICE_NAME, Trigger, () => ({ success: true, message: '' }));
    return bus.advertise(PARAMETER_EVENTS);
  }
}
