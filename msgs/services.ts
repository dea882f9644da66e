// Service types. The semfuse services are defined by the `.srv` files in this directory.
import { createMessageType, createServiceType } from './codec.js';
import type { Time } from './standard.js';

export interface TriggerResponse {
  readonly success: boolean;
  readonly message: string;
}

export const Trigger = createServiceType<object, TriggerResponse>(
  'std_srvs/srv/Trigger',
  '---\nbool success\nstring message',
);
export const MapFile = createServiceType<{ readonly name: string }, TriggerResponse>('semfuse_msgs/srv/MapFile');

export interface ScoreServiceRequest {
  readonly kind: string;
  readonly reference: string;
  readonly estimate: string;
  readonly options: readonly string[];
}

export interface ScoreServiceResponse extends TriggerResponse {
  readonly warnings: readonly string[];
  readonly json: string;
}
export const Score = createServiceType<ScoreServiceRequest, ScoreServiceResponse>('semfuse_msgs/srv/Score');

/** A tagged union: `type` selects the field that holds the value. */
export interface ParameterValue {
  readonly type: number;
  readonly [field: string]: unknown;
}

export interface Parameter {
  readonly name: string;
  readonly value: ParameterValue;
}

export interface ParameterDescriptor {
  readonly name: string;
  readonly type: number;
  readonly description: string;
  readonly read_only: boolean;
}

export interface SetParametersResult {
  readonly successful: boolean;
  readonly reason: string;
}

export interface ParameterEvent {
  readonly stamp: Time;
  readonly node: string;
  readonly changed_parameters: readonly Parameter[];
}
export const ParameterEvent = createMessageType<ParameterEvent>('rcl_interfaces/msg/ParameterEvent');

type ParameterNames = { readonly names: readonly string[] };
type SetParametersRequest = { readonly parameters: readonly Parameter[] };

const createRclServiceType = <Request, Response>(name: string, request: string, response: string) =>
  createServiceType<Request, Response>(`rcl_interfaces/srv/${name}`, `${request}\n---\n${response}`);

/** The parameter services that every ROS 2 node provides under its node name. */
export const PARAMETER_SERVICES = {
  list_parameters: createRclServiceType<{ readonly prefixes: readonly string[] }, { readonly result: ParameterNames }>(
    'ListParameters',
    'string[] prefixes\nuint64 depth',
    'ListParametersResult result',
  ),
  get_parameters: createRclServiceType<ParameterNames, { readonly values: readonly ParameterValue[] }>(
    'GetParameters',
    'string[] names',
    'ParameterValue[] values',
  ),
  get_parameter_types: createRclServiceType<ParameterNames, { readonly types: Uint8Array }>(
    'GetParameterTypes',
    'string[] names',
    'uint8[] types',
  ),
  describe_parameters: createRclServiceType<ParameterNames, { readonly descriptors: readonly ParameterDescriptor[] }>(
    'DescribeParameters',
    'string[] names',
    'ParameterDescriptor[] descriptors',
  ),
  set_parameters: createRclServiceType<SetParametersRequest, { readonly results: readonly SetParametersResult[] }>(
    'SetParameters',
    'Parameter[] parameters',
    'SetParametersResult[] results',
  ),
  set_parameters_atomically: createRclServiceType<SetParametersRequest, { readonly result: SetParametersResult }>(
    'SetParametersAtomically',
    'Parameter[] parameters',
    'SetParametersResult result',
  ),
};
