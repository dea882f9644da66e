import { readFile } from 'node:fs/promises';
import protobuf from 'protobufjs';
import { UserError } from '../../core/runtime/errors.js';
import { toByteView, quantizeToInt8, transposeWeights, type LinearLayer } from '../checkpoints/tensors.js';

/** The subset of the ONNX protobuf schema that this module uses. */
const MODEL_PROTO = protobuf
  .parse(
    `syntax = "proto2";
    message Model { optional int64 irVersion = 1; optional Graph graph = 7; repeated Opset opsets = 8; }
    message Opset { optional string domain = 1; optional int64 version = 2; }
    message Graph {
      repeated Node nodes = 1; optional string name = 2; repeated Tensor constants = 5;
      repeated Port inputs = 11; repeated Port outputs = 12;
    }
    message Node {
      repeated string inputs = 1; repeated string outputs = 2; optional string op = 4;
      repeated Attribute attributes = 5; optional string domain = 7;
    }
    message Attribute {
      optional string name = 1; optional float f = 2; optional int64 i = 3; optional string s = 4;
      repeated int64 ints = 8; optional int32 type = 20;
    }
    message Tensor {
      repeated int64 shape = 1; optional int32 type = 2; optional string name = 8; optional bytes raw = 9;
      repeated Entry external = 13;
    }
    message Entry { optional string key = 1; optional string value = 2; }
    message Port { optional string name = 1; optional Type type = 2; }
    message Type { optional TensorType tensor = 1; }
    message TensorType { optional int32 element = 1; }`,
  )
  .root.lookupType('Model');

/** Returns the external data files of the ONNX model at `path`, relative to its directory. */
export async function readExternalDataPaths(path: string): Promise<Set<string>> {
  const bytes = await readFile(path);
  try {
    const { graph } = MODEL_PROTO.decode(bytes) as unknown as {
      graph: { constants: { external: Record<string, string>[] }[] };
    };
    const entries = graph.constants.flatMap(({ external }) => external);
    return new Set(entries.filter(({ key }) => key === 'location').map(({ value }) => value));
  } catch {
    throw new UserError(`${path} is not an ONNX file`);
  }
}

/** ONNX TensorProto data type codes, also used for the `to` attribute of `Cast`. */
export const ONNX_ELEMENT_TYPES = { float32: 1, int8: 3, int32: 6, int64: 7 } as const;
type Element = keyof typeof ONNX_ELEMENT_TYPES;

/** The name of a tensor in a graph. The empty string omits an optional input. */
export type GraphValue = string;

/** A plain number is encoded as an integer attribute. */
type Attribute = number | string | readonly number[] | { readonly float: number };

export type InferencePrecision = 'float32' | 'int8';

/**
 * x86 CPUs without VNNI sum pairs of byte products with 16-bit saturation. 2 · 255 · 64 fits in int16, so this limit
 * gives identical products on every CPU.
 */
const MAX_QUANTIZED_WEIGHT = 64;

function encodeAttribute([name, value]: [string, Attribute]): object {
  if (typeof value === 'number') return { name, type: 2, i: value };
  if (typeof value === 'string') return { name, type: 3, s: value };
  return 'float' in value ? { name, type: 1, f: value.float } : { name, type: 7, ints: value };
}

/** Builds an ONNX model of opset 18. Input shapes are dynamic, so one graph serves all input sizes. */
export class OnnxGraphBuilder {
  readonly #nodes: object[] = [];
  readonly #constants: object[] = [];
  readonly #inputs: object[] = [];
  readonly #outputs: object[] = [];
  #valueCount = 0;

  addInput(name: string, element: Element = 'float32'): GraphValue {
    this.#inputs.push({ name, type: { tensor: { element: ONNX_ELEMENT_TYPES[element] } } });
    return name;
  }

  addOutput(name: string, value: GraphValue, element: Element = 'float32'): void {
    this.#nodes.push({ op: 'Identity', inputs: [value], outputs: [name] });
    this.#outputs.push({ name, type: { tensor: { element: ONNX_ELEMENT_TYPES[element] } } });
  }

  addConstant(data: Float32Array | Int8Array | BigInt64Array, shape: readonly number[] = [data.length]): GraphValue {
    const element = data instanceof Float32Array ? 'float32' : data instanceof Int8Array ? 'int8' : 'int64';
    const name = `v${this.#valueCount++}`;
    this.#constants.push({ name, shape, type: ONNX_ELEMENT_TYPES[element], raw: toByteView(data) });
    return name;
  }

  /** Adds a 1D int64 constant, for shapes, axes and indices. */
  addInt64Constant(...values: number[]): GraphValue {
    return this.addConstant(BigInt64Array.from(values, BigInt));
  }

  /** Adds a single-output operator. `name` may have a domain prefix, as in `com.microsoft.BiasGelu`. */
  addOp(name: string, inputs: readonly GraphValue[], attributes: Record<string, Attribute> = {}): GraphValue {
    return this.addOpWithOutputs(1, name, inputs, attributes)[0];
  }

  addOpWithOutputs(
    outputCount: number,
    name: string,
    inputs: readonly GraphValue[],
    attributes: Record<string, Attribute> = {},
  ): GraphValue[] {
    const outputs = Array.from({ length: outputCount }, () => `v${this.#valueCount++}`);
    const path = name.split('.');
    const op = path.pop();
    const encoded = Object.entries(attributes).map(encodeAttribute);
    this.#nodes.push({ op, domain: path.join('.'), inputs, outputs, attributes: encoded });
    return outputs;
  }

  /** Adds a linear layer on the last axis. `int8` (CPU only) quantizes weights per output channel and `x` per run. */
  addLinear(x: GraphValue, { weight, bias }: LinearLayer, precision: InferencePrecision = 'float32'): GraphValue {
    const outputCount = bias.length;
    const inputCount = weight.length / outputCount;
    if (precision === 'float32') {
      const product = this.addOp('MatMul', [
        x,
        this.addConstant(transposeWeights(weight, outputCount), [inputCount, outputCount]),
      ]);
      return this.addOp('Add', [product, this.addConstant(bias)]);
    }
    const quantized = new Int8Array(weight.length);
    const scales = bias.map((_, row) =>
      quantizeToInt8(
        weight.subarray(row * inputCount, (row + 1) * inputCount),
        MAX_QUANTIZED_WEIGHT,
        quantized.subarray(row),
        outputCount,
      ),
    );
    const operands = [
      x,
      this.addConstant(quantized, [inputCount, outputCount]),
      this.addConstant(scales),
      '',
      this.addConstant(bias),
    ];
    return this.addOp('com.microsoft.DynamicQuantizeMatMul', operands);
  }

  encode(): Uint8Array {
    return MODEL_PROTO.encode({
      irVersion: 8,
      opsets: [
        { domain: '', version: 18 },
        { domain: 'com.microsoft', version: 1 },
      ],
      graph: {
        name: 'semfuse',
        nodes: this.#nodes,
        constants: this.#constants,
        inputs: this.#inputs,
        outputs: this.#outputs,
      },
    }).finish();
  }
}
