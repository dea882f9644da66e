import { z } from 'zod';
import { DEVICE_CHOICES } from './device-choice.js';
import { UserError } from './errors.js';
import { LABEL_SET_NAMES } from '../labels/labels.js';

/**
 * A setting's help text for flags, ROS parameters and the reference page. `value` is the argument's placeholder; a
 * boolean flag has none.
 */
export const settingHelp = z.registry<{ help: string; value?: string }>();

export function defineSetting<Schema extends z.ZodType>(
  schema: Schema,
  value: string | undefined,
  help: string,
): Schema {
  settingHelp.add(schema, { help, value });
  return schema;
}

/** Returns a schema that coerces to a number, since flag values are strings and ROS parameters are numbers. */
export const createNumberSchema = () =>
  z.coerce.number({ error: ({ code }) => (code === 'invalid_type' ? 'expected a number' : undefined) });

const CLASS_SETS: string[] = [...LABEL_SET_NAMES, 'ade20k'];

/** Includes each model's license, since users select a model from this text. */
export const MODEL_HELP =
  'the segmenter: default, fast, balanced or accurate (DINOv2, Apache-2.0); a directory written by fit; ' +
  "an ONNX model's directory or Hugging Face repository (its own license, shown at start-up); " +
  "or 3DMV's scannetv2_enet.pth (CC BY-NC-SA 4.0, non-commercial)";

/** Settings shared by several commands. */
export const commonSettings = {
  device: defineSetting(z.enum(DEVICE_CHOICES).default('auto'), 'auto|gpu|cpu', 'auto prefers a discrete GPU'),
  model: defineSetting(z.string().min(1).default('default'), 'NAME|PATH|none', MODEL_HELP),
  classes: defineSetting(
    z
      .string()
      .refine(
        (text) => CLASS_SETS.includes(text) || /\.json$/i.test(text),
        `expected one of ${CLASS_SETS.join(', ')}, or a JSON file`,
      )
      .optional(),
    `${CLASS_SETS.join('|')}|FILE`,
    "the label set, to which the model's classes are mapped; scannet20 keeps NYU40 ids (default: the model's own)",
  ),
  overwrite: defineSetting(z.boolean().default(false), undefined, 'replace existing results'),
};

/** Converts a camelCase `key` to kebab-case for a flag (separator "-") or to snake_case for a ROS parameter ("_"). */
export function toDelimitedCase(key: string, separator: '-' | '_'): string {
  return key.replace(/[A-Z]/g, (letter) => separator + letter.toLowerCase());
}

/**
 * Returns a setting's flag, help text and default value for `--help` and the reference page. Boolean flags show no
 * default.
 */
export function describeSetting(key: string, schema: z.ZodType): { flag: string; help: string; defaultValue?: string } {
  const { help = '', value } = settingHelp.get(schema) ?? {};
  const [name, defaultValue] = [toDelimitedCase(key, '-'), schema.safeParse(undefined).data];
  if (value === undefined) return { flag: defaultValue === true ? `--no-${name}` : `--${name}`, help };
  return { flag: `--${name} <${value}>`, help, defaultValue: JSON.stringify(defaultValue) };
}

/**
 * Validates `raw` and applies defaults. `formatKey` converts a key to the flag or parameter name used in error
 * messages.
 */
export function parseSettings<Schema extends z.ZodObject>(
  schema: Schema,
  raw: Record<string, unknown>,
  formatKey: (key: string) => string,
): z.output<Schema> {
  const parsed = schema.safeParse(raw);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues;
  const key = String(path[0]);
  if (raw[key] === undefined) throw new UserError(`${formatKey(key)} is required`);
  throw new UserError(`${formatKey(key)} cannot be ${JSON.stringify(raw[key])}: ${message}`);
}
