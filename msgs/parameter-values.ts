import type { ParameterValue } from './services.js';

/** In the order of `rcl_interfaces/ParameterType`. */
const PARAMETER_TYPES = [
  'unset',
  'bool',
  'integer',
  'double',
  'string',
  'byte_array',
  'bool_array',
  'integer_array',
  'double_array',
  'string_array',
] as const;

function createParameterValue(typeName: (typeof PARAMETER_TYPES)[number], value?: unknown): ParameterValue {
  return { type: PARAMETER_TYPES.indexOf(typeName), [`${typeName}_value`]: value };
}

/** Converts a value to a ROS parameter value. A value with no ROS parameter type is encoded as a JSON string. */
export function toParameterValue(value: unknown, isInteger = Number.isSafeInteger(value)): ParameterValue {
  if (value === undefined || value === null) return createParameterValue('unset');
  if (typeof value === 'boolean') return createParameterValue('bool', value);
  if (typeof value === 'string') return createParameterValue('string', value);
  if (typeof value === 'number')
    return isInteger ? createParameterValue('integer', BigInt(value)) : createParameterValue('double', value);
  const isListOf = (type: string) => Array.isArray(value) && value.every((item) => typeof item === type);
  if (isListOf('string')) return createParameterValue('string_array', value);
  return isListOf('number')
    ? createParameterValue('double_array', value)
    : createParameterValue('string', JSON.stringify(value));
}

/** Converts a ROS parameter value: 64-bit integers become numbers, and typed arrays become plain arrays. */
export function fromParameterValue(message: ParameterValue): unknown {
  const toPlainValue = (value: unknown): unknown => (typeof value === 'bigint' ? Number(value) : value);
  const value = message[`${PARAMETER_TYPES[message.type]}_value`];
  return typeof value === 'object' ? Array.from(value as ArrayLike<unknown>, toPlainValue) : toPlainValue(value);
}
