// Client for the parameters of all semfuse nodes on a bus, in any process. Parameter names have the form `/node.name`.
import { UserError } from '../../core/runtime/errors.js';
import { fromParameterValue, toParameterValue } from '../../msgs/parameter-values.js';
import { PARAMETER_SERVICES } from '../../msgs/services.js';
import type { Bus } from './bus.js';
import { MARKER_SERVICE_NAME } from './parameters.js';

export interface NamedParameter {
  readonly name: string;
  /** Undefined for an optional setting that is unset. */
  readonly value: unknown;
}

function listSemfuseNodes(bus: Bus): string[] {
  const markerSuffix = `/${MARKER_SERVICE_NAME}`;
  return bus
    .listServiceNames()
    .flatMap((name) => (name.endsWith(markerSuffix) ? [name.slice(0, -markerSuffix.length)] : []));
}

const getParameterService = <Name extends keyof typeof PARAMETER_SERVICES>(node: string, name: Name) => ({
  name: `${node}/${name}`,
  type: PARAMETER_SERVICES[name],
});

/** Returns the parameters of all semfuse nodes. Nodes whose service calls fail are omitted. */
export async function getParameters(bus: Bus): Promise<NamedParameter[]> {
  const results = await Promise.allSettled(
    listSemfuseNodes(bus).map(async (node) => {
      const { names } = (await bus.callService(getParameterService(node, 'list_parameters'), { prefixes: [] })).result;
      const { values } = await bus.callService(getParameterService(node, 'get_parameters'), { names });
      return names.map((name, i) => ({ name: `${node}.${name}`, value: fromParameterValue(values[i]) }));
    }),
  );
  return results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
}

/** Rejects with a `UserError` that contains the node's reason if the node rejects the value. */
export async function setParameter(bus: Bus, { name, value }: NamedParameter): Promise<void> {
  const node = listSemfuseNodes(bus).find((node) => name.startsWith(`${node}.`));
  if (!node) throw new UserError(`there is no parameter ${name}`);
  const parameters = [{ name: name.slice(node.length + 1), value: toParameterValue(value) }];
  const [{ successful, reason }] = (await bus.callService(getParameterService(node, 'set_parameters'), { parameters }))
    .results;
  if (!successful) throw new UserError(reason);
}
