// The import rules of docs/architecture.md. Type-only and dynamic imports count.
const ALGORITHM_LAYERS = ['core', 'compute', 'networks', 'msgs', 'mapping', 'offline', 'bags'];
const PURE_IMPORTS = ['core/geometry', 'core/labels', 'core/runtime/errors', 'core/runtime/reporter'];

/** What each directory may import besides itself and packages. A subdirectory also obeys its parent's rule. */
const ALLOWED_IMPORTS = {
  core: [],
  'core/geometry': PURE_IMPORTS,
  'core/labels': PURE_IMPORTS,
  compute: ['core'],
  networks: ['core'],
  msgs: ['core'],
  mapping: ['core', 'compute'],
  offline: ['core', 'compute', 'networks'],
  bags: ['core', 'compute', 'msgs'],
  pipeline: ALGORITHM_LAYERS,
  scoring: [...ALGORITHM_LAYERS, 'pipeline'],
  'scoring/metrics': ['core', 'compute'],
  nodes: [...ALGORITHM_LAYERS, 'pipeline', 'scoring'],
  library: [...ALGORITHM_LAYERS, 'pipeline', 'scoring'],
  cli: [...ALGORITHM_LAYERS, 'pipeline', 'scoring', 'nodes'],
};
const TEST_FILE = '\\.(test|fixture)\\.ts$';

const layerRules = Object.entries(ALLOWED_IMPORTS).map(([directory, allowed]) => ({
  name: `${directory}-imports-only-${allowed.join('+') || 'itself'}`,
  from: { path: `^${directory}/`, pathNot: TEST_FILE },
  to: { path: '\\.ts$', pathNot: `^(${[directory, ...allowed].join('|')})[/.]` },
}));

export default {
  forbidden: [
    { name: 'no-import-cycle', from: {}, to: { circular: true } },
    {
      name: 'no-node-module-in-pure-code',
      from: { path: '^core/(geometry|labels)/', pathNot: TEST_FILE },
      to: { dependencyTypes: ['core'] },
    },
    ...layerRules,
  ].map((rule) => ({ ...rule, severity: 'error' })),
  options: { tsPreCompilationDeps: true, exclude: { path: '(^|/)(node_modules|dist|runs|ros2_ws)/' } },
};
