import assert from 'node:assert/strict';
import { toParameterValue } from '../../msgs/parameter-values.js';
import { PARAMETER_SERVICES } from '../../msgs/services.js';
import { mapperSettings } from '../settings.js';
import { SERVICES } from '../topics.js';
import { openInProcessBus } from './in-process.js';
import { getParameters, setParameter } from './parameter-client.js';

function createBusWithParameters() {
  const [bus, changes] = [openInProcessBus(), []];
  const recordChange = (value) => changes.push(value);
  bus.parameters.declareParameters(mapperSettings, mapperSettings.parse({}), {
    every: recordChange,
    depthScale: recordChange,
  });
  const getValue = async (name) => (await getParameters(bus)).find((entry) => entry.name === `/semfuse.${name}`).value;
  return { bus, changes, getValue };
}

describe('live parameters', () => {
  it('are validated by the schema when set, and can be read back', async () => {
    const { bus, changes, getValue } = createBusWithParameters();
    assert.deepEqual([await getValue('every'), await getValue('depth_scale')], [10, undefined]);
    await setParameter(bus, { name: '/semfuse.every', value: '4' });
    await setParameter(bus, { name: '/semfuse.depth_scale', value: 0.5 });
    assert.deepEqual([changes, await getValue('every'), await getValue('depth_scale')], [[4, 0.5], 4, 0.5]);
  });

  it('keep their values when a change is rejected', async () => {
    const { bus, changes, getValue } = createBusWithParameters();
    for (const value of [0, 1.5, true, 'often', [1, 2]]) {
      await assert.rejects(setParameter(bus, { name: '/semfuse.every', value }), /UserError: every cannot be/);
    }
    await assert.rejects(setParameter(bus, { name: '/semfuse.out', value: '/tmp' }), /only when the node starts/);
    await assert.rejects(setParameter(bus, { name: '/other.every', value: 1 }), /no parameter \/other.every/);
    const parameters = Object.entries({ every: 2, depth_scale: -1 }).map(([name, value]) => ({
      name,
      value: toParameterValue(value),
    }));
    const atomicService = {
      name: '/semfuse/set_parameters_atomically',
      type: PARAMETER_SERVICES.set_parameters_atomically,
    };
    assert.equal((await bus.callService(atomicService, { parameters })).result.successful, false);
    assert.deepEqual([changes, await getValue('every')], [[], 10]);
  });
});

describe('a service', () => {
  it('responds until it is removed', async () => {
    const bus = openInProcessBus();
    const dispose = bus.advertiseService(SERVICES.saveMap, ({ name }) => ({ success: true, message: name }));
    assert.equal((await bus.callService(SERVICES.saveMap, { name: 'hall' })).message, 'hall');
    dispose();
    await assert.rejects(
      bus.callService(SERVICES.saveMap, { name: 'hall' }),
      /no server for service \/semfuse\/save_map/,
    );
  });
});
