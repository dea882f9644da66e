/** An error that the user can fix. Its message names the input and the cause, and is printed without a stack trace. */
export class UserError extends Error {
  override name = 'UserError';
}

/** The WebGPU device was lost, ran out of memory or rejected a command. A mapper that used it can only be closed. */
export class DeviceError extends Error {
  override name = 'DeviceError';
}

/** A `UserError` that invalidates every frame of a run, so mapping stops instead of skipping the current frame. */
export class FatalInputError extends UserError {}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether `error` is a `UserError` or a system error, whose message already names the file and the cause. */
export const isUserFacingError = (error: unknown): error is Error =>
  isUserError(error) || (error instanceof Error && 'syscall' in error);

export const isUserError = (error: unknown): error is Error => error instanceof UserError;

/** An error in a form that survives the structured clone algorithm, which drops classes and own properties. */
export interface SerializedError {
  /** Differs from `name` for a subclass that inherits its name. */
  readonly className: string;
  readonly name: string;
  readonly message: string;
  readonly stack?: string;
  /** The own properties of primitive type, such as a system error's `code`, `syscall` and `path`. */
  readonly properties: Record<string, unknown>;
  readonly cause?: SerializedError;
}

/** A subclass comes before its parent. */
const ERROR_CLASSES = [FatalInputError, UserError, DeviceError, RangeError, SyntaxError, TypeError];

export function serializeError(thrown: unknown): SerializedError {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const { name, message, stack, cause } = error;
  const properties = Object.fromEntries(Object.entries(error).filter(([, value]) => value !== Object(value)));
  const className = ERROR_CLASSES.find((candidate) => error instanceof candidate)?.name ?? name;
  return {
    className,
    name,
    message,
    stack,
    properties,
    cause: cause === undefined ? undefined : serializeError(cause),
  };
}

export function deserializeError({ className, name, message, stack, properties, cause }: SerializedError): Error {
  const ErrorClass = ERROR_CLASSES.find((candidate) => candidate.name === className) ?? Error;
  const error = new ErrorClass(message, cause && { cause: deserializeError(cause) });
  return Object.assign(error, properties, { name, stack });
}
