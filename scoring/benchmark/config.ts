// Reads a benchmark's configuration into a plan. docs/benchmark.md describes the format.
import { existsSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { z } from 'zod';
import { getErrorMessage } from '../../core/runtime/errors.js';
import { LABEL_SET_NAMES } from '../../core/labels/labels.js';
import { defineSetting, toDelimitedCase } from '../../core/runtime/settings.js';
import { readSettingsText } from '../../core/io/text-file.js';
import { OBJECT_SOURCES, PROTOCOLS } from '../metrics/options.js';
import { joinListValue, BenchmarkConfigFile, type YamlPath, type ConfigVariables } from './config-file.js';
import {
  substituteSceneName,
  SCENE_PLACEHOLDER,
  type MethodRegistry,
  type BenchmarkPlan,
  type PlannedScene,
  type MethodConfig,
  type ScoringConfig,
} from './plan.js';

const TOP_LEVEL_SCHEMA = z.object({
  description: z.string().default(''),
  classes: z.enum(LABEL_SET_NAMES).optional(),
  protocol: z.enum(PROTOCOLS).default('scannet'),
  objects: z.enum(OBJECT_SOURCES).optional(),
  submission: z.boolean().default(false),
});
const PATH_SCHEMA = defineSetting(z.string().min(1), 'PATH', '');
const SCENE_KEYS = ['name', 'path', 'list', 'simulate'];
const METHOD_KEYS = ['name', 'method', 'only'];
/** The `input` value that selects the scene's ground-truth mesh. */
const MESH_INPUT = 'mesh';
const MAX_CONFIGS_PER_ENTRY = 200;

function readSceneNames(file: BenchmarkConfigFile, yamlPath: YamlPath, list: unknown): string[] {
  if (Array.isArray(list))
    return file.listItems(yamlPath, list).flatMap(([itemPath, name]) => file.parseName(itemPath, name) ?? []);
  const path = file.parseValue(yamlPath, list, PATH_SCHEMA);
  if (path === undefined) return [];
  try {
    const lines = readSettingsText(String(path)).split('\n');
    const names = lines
      .map((line) =>
        line
          .replace(/#.*/, '')
          .trim()
          .replace(/^"(.*)"$/, '$1'),
      )
      .filter(Boolean);
    if (names.length === 0) file.addError(yamlPath, `${path} lists no scenes`);
    return names;
  } catch (error) {
    return file.addError(yamlPath, getErrorMessage(error)) ?? [];
  }
}

function readScenes(
  file: BenchmarkConfigFile,
  yamlPath: YamlPath,
  rawValue: unknown,
  registry: MethodRegistry,
): PlannedScene[] {
  const entry = file.parseMapping(
    yamlPath,
    typeof rawValue === 'string' ? { path: rawValue } : rawValue,
    'a path, or a scene',
  );
  if (!entry) return [];
  const settings = file.parseSettingEntries(yamlPath, entry, registry.scene, SCENE_KEYS);
  const name = 'name' in entry ? file.parseName([...yamlPath, 'name'], entry.name) : undefined;
  if ('path' in entry === 'simulate' in entry)
    return file.addError(yamlPath, 'a scene has either path or simulate') ?? [];
  if ('simulate' in entry) {
    const itemPath = [...yamlPath, 'simulate'];
    const options = file.parseMapping(itemPath, entry.simulate ?? {}, 'options of semfuse simulate') ?? {};
    const simulation = file.parseSettingEntries(itemPath, options, registry.simulation);
    if ('list' in entry) file.addError([...yamlPath, 'list'], 'list goes with path, not with simulate');
    return [{ name: name ?? 'simulated', simulation, settings }];
  }

  const path = file.parseValue([...yamlPath, 'path'], entry.path, PATH_SCHEMA)?.toString();
  const names = 'list' in entry ? readSceneNames(file, [...yamlPath, 'list'], entry.list) : undefined;
  if (path === undefined) return [];
  if (path.includes(SCENE_PLACEHOLDER) !== !!names) {
    return (
      file.addError(
        [...yamlPath, 'path'],
        `a path with ${SCENE_PLACEHOLDER} needs a list, and a list needs such a path`,
      ) ?? []
    );
  }
  if (!names)
    return [{ name: name ?? basename(path), path, settings: substituteSceneName(settings, name ?? basename(path)) }];
  const scenes = names.map((sceneName) => ({
    name: sceneName,
    group: name,
    path: path.replaceAll(SCENE_PLACEHOLDER, () => sceneName),
    settings: substituteSceneName(settings, sceneName),
  }));
  // A missing scene fails individually at run time. If all are missing, the path is wrong.
  if (scenes.length > 0 && !scenes.some(({ path }) => existsSync(path)))
    file.addError([...yamlPath, 'path'], `none of the ${scenes.length} scenes exists, such as ${scenes[0].path}`);
  return scenes;
}

interface ParseContext extends ScoringConfig {
  readonly registry: MethodRegistry;
  readonly scenes: readonly PlannedScene[];
  /** The mapping configurations parsed so far, by their full name and by their entry's name. */
  readonly mappersByName: Map<string, MethodConfig[]>;
  /** False after an entry failed to parse. An unknown name is then a consequence of that error, and is not reported. */
  readonly areNamesComplete: boolean;
}

/** One value of a list-valued key in a method entry. */
type SettingVariant = Partial<Pick<MethodConfig, 'settings' | 'input'>> & { readonly nameSuffix: string };

function parseInputVariants(
  file: BenchmarkConfigFile,
  yamlPath: YamlPath,
  rawValue: unknown,
  { mappersByName, areNamesComplete }: ParseContext,
): SettingVariant[] {
  return file.listItems(yamlPath, rawValue).flatMap(([itemPath, value]): SettingVariant[] => {
    const name = file.parseName(itemPath, value);
    if (name === MESH_INPUT) return [{ nameSuffix: `on ${MESH_INPUT}` }];
    if (name && !mappersByName.has(name) && areNamesComplete)
      file.addError(
        itemPath,
        `the input is one of ${[MESH_INPUT, ...mappersByName.keys()].join(', ')}, and a method must come above its use`,
      );
    return (mappersByName.get(name ?? '') ?? []).map((input) => ({ input, nameSuffix: `on ${input.name}` }));
  });
}

function filterScenes(
  file: BenchmarkConfigFile,
  yamlPath: YamlPath,
  only: unknown,
  { scenes, areNamesComplete }: ParseContext,
) {
  const hasName = (scene: PlannedScene, name?: string) => name && [scene.name, scene.group].includes(name);
  const names = file.listItems(yamlPath, only).map(([itemPath, value]) => {
    const name = file.parseName(itemPath, value);
    if (name && areNamesComplete && !scenes.some((scene) => hasName(scene, name)))
      file.addError(itemPath, `there is no scene ${name}`);
    return name;
  });
  return scenes.filter((scene) => names.some((name) => hasName(scene, name)));
}

function readMethodConfigs(
  file: BenchmarkConfigFile,
  yamlPath: YamlPath,
  rawValue: unknown,
  context: ParseContext,
): MethodConfig[] {
  const entry = file.parseMapping(yamlPath, typeof rawValue === 'string' ? { method: rawValue } : rawValue, 'a method');
  if (!entry) return [];
  const { methods } = context.registry;
  const method = typeof entry.method === 'string' ? entry.method : '';
  if (!Object.hasOwn(methods, method))
    return file.addError([...yamlPath, 'method'], `method is one of ${Object.keys(methods).join(', ')}`) ?? [];
  const definition = methods[method];
  const name = ('name' in entry && file.parseName([...yamlPath, 'name'], entry.name)) || method;
  const scenes = 'only' in entry ? filterScenes(file, [...yamlPath, 'only'], entry.only, context) : context.scenes;

  const reservedKeys = definition.role === 'labeler' ? [...METHOD_KEYS, 'input'] : METHOD_KEYS;
  const variantsByKey = new Map<string, SettingVariant[]>();
  for (const [rawKey, values] of Object.entries(entry)) {
    const itemPath = [...yamlPath, rawKey];
    if (METHOD_KEYS.includes(rawKey)) continue;
    const key =
      definition.role === 'labeler' && /^inputs?$/.test(rawKey)
        ? 'input'
        : file.resolveSettingKey(itemPath, definition.settings, reservedKeys, true);
    if (!key) continue;
    if (variantsByKey.has(key)) file.addError(itemPath, `${toDelimitedCase(key, '_')} is given twice`);
    const schema = definition.settings.shape[key] as z.ZodType;
    const parseVariant = ([itemPath, item]: [YamlPath, unknown]): SettingVariant[] => {
      const value = file.parseValue(itemPath, joinListValue(item, schema), schema);
      if (value === undefined) return [];
      const paths = String(value).includes(SCENE_PLACEHOLDER)
        ? scenes.map(({ name }) => substituteSceneName({ value }, name).value)
        : [];
      if (paths.length > 0 && !paths.some((path) => existsSync(String(path))))
        file.addError(itemPath, `no scene has this file, such as ${paths[0]}`);
      const nameSuffix = `${toDelimitedCase(key, '_').replaceAll('_', ' ')} ${/\$\{/.test(typeof item === 'string' ? item : '') ? basename(String(value)) : String(item)}`;
      return [{ settings: { [key]: value }, nameSuffix }];
    };
    const variants =
      key === 'input'
        ? parseInputVariants(file, itemPath, values, context)
        : file.listItems(itemPath, joinListValue(values, schema)).flatMap(parseVariant);
    variantsByKey.set(key, variants);
  }
  if ([...variantsByKey.values()].reduce((product, variants) => product * variants.length, 1) > MAX_CONFIGS_PER_ENTRY)
    return file.addError(yamlPath, `the lists of this method expand to more than ${MAX_CONFIGS_PER_ENTRY} rows`) ?? [];

  let combinations: SettingVariant[][] = [[]];
  for (const variants of variantsByKey.values()) {
    const namedVariants = variants.length > 1 ? variants : variants.map((variant) => ({ ...variant, nameSuffix: '' }));
    combinations = combinations.flatMap((combination) => namedVariants.map((variant) => [...combination, variant]));
  }
  const methodConfigs = combinations.map((combination): MethodConfig => {
    const settings = Object.fromEntries(combination.flatMap(({ settings = {} }) => Object.entries(settings)));
    const input = combination.find((variant) => variant.input)?.input;
    const validationError = definition.validateSettings?.(settings, context);
    if (validationError) file.addError(yamlPath, validationError);
    const inputScenes = new Set(input?.scenes ?? scenes);
    const commonScenes = scenes.filter((scene) => inputScenes.has(scene));
    if (commonScenes.length === 0 && context.areNamesComplete)
      file.addError(yamlPath, `${name} and its input have no scene in common`);
    const fullName = [name, ...combination.map(({ nameSuffix }) => nameSuffix).filter(Boolean)].join(', ');
    return {
      name: fullName,
      method,
      settings,
      input,
      scenes: commonScenes,
      untrained: !!definition.isUntrained?.(settings),
    };
  });
  if (definition.role === 'mapper') {
    // Unnamed entries of one method all have the method's name.
    const sameNameConfigs = context.mappersByName.get(name) ?? [];
    for (const methodConfig of methodConfigs) context.mappersByName.set(methodConfig.name, [methodConfig]);
    context.mappersByName.set(name, [...sameNameConfigs, ...methodConfigs]);
  }
  return methodConfigs;
}

/** Reads and validates the YAML file at `path`. Throws one `UserError` with a line for each error. */
export function readBenchmarkPlan(path: string, registry: MethodRegistry, variables: ConfigVariables): BenchmarkPlan {
  const file = new BenchmarkConfigFile(path, variables);
  const topLevel = file.parseMapping([], file.root, 'a mapping with scenes and methods');
  file.throwIfInvalid();
  const { description, ...scoringSettings } = TOP_LEVEL_SCHEMA.parse(
    file.parseSettingEntries([], topLevel!, TOP_LEVEL_SCHEMA, ['name', 'scenes', 'methods']),
  );
  const scoring = {
    ...scoringSettings,
    classes: scoringSettings.classes ?? (scoringSettings.protocol === 'segtester' ? 'nyu13' : 'nyu40'),
  };
  if (scoring.submission && scoring.classes === 'nyu13')
    file.addError(['submission'], "ScanNet's server takes NYU40 ids, so classes cannot be nyu13");

  let areNamesComplete = true;
  function readEntries<Item extends { name: string }>(
    key: string,
    readEntry: (yamlPath: YamlPath, rawValue: unknown) => Item[],
  ) {
    const byName = new Map<string, Item>();
    const entries = topLevel![key]
      ? file.listItems([key], topLevel![key])
      : (file.addError([key], `${key} is required`) ?? []);
    areNamesComplete &&= entries.length > 0;
    for (const [yamlPath, rawValue] of entries) {
      const items = readEntry(yamlPath, rawValue);
      areNamesComplete &&= items.length > 0;
      for (const item of items) {
        if (byName.has(item.name)) file.addError(yamlPath, `two ${key} are named ${item.name}; give each its own name`);
        byName.set(item.name, item);
      }
    }
    return [...byName.values()];
  }
  const scenes = readEntries('scenes', (yamlPath, rawValue) => readScenes(file, yamlPath, rawValue, registry));
  const context = { ...scoring, registry, scenes, mappersByName: new Map<string, MethodConfig[]>() };
  const methodConfigs = readEntries('methods', (yamlPath, rawValue) =>
    readMethodConfigs(file, yamlPath, rawValue, { ...context, areNamesComplete }),
  );
  const name = ('name' in topLevel! && file.parseName(['name'], topLevel.name)) || basename(path, extname(path));
  file.throwIfInvalid();
  return { name, description, ...scoring, scenes, methodConfigs };
}
