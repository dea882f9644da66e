import { Tensor } from '../onnx/onnxruntime.js';
import type { ColorImage } from '../../core/geometry/frame.js';
import { OnnxGraphBuilder, type GraphValue } from '../onnx/graph.js';
import type { ClassScoreMap } from './network.js';
import { createInferenceSession } from '../onnx/runtime.js';
import type { Dinov2Backbone } from './backbone.js';
import type { SegmentationHead } from './model.js';
import { upsampleEdgeAware } from './edge-aware-upsampling.js';

export const addHeadLogits = (
  graph: OnnxGraphBuilder,
  features: GraphValue,
  { hidden, scores }: SegmentationHead,
): GraphValue => graph.addLinear(graph.addOp('Relu', [graph.addLinear(features, hidden)]), scores);

/** Creates a CPU inference session for `head`. */
export async function openHeadSession(head: SegmentationHead) {
  const graph = new OnnxGraphBuilder();
  const logits = addHeadLogits(graph, graph.addInput('features'), head);
  graph.addOutput('logits', logits);
  graph.addOutput('probabilities', graph.addOp('Softmax', [logits]));
  const session = await createInferenceSession(graph, 'cpu', 1);
  const classCount = head.scores.bias.length;
  const channelCount = head.hidden.weight.length / head.hidden.bias.length;
  const runHead = async (features: Float32Array, output: 'logits' | 'probabilities') => {
    const outputs = await session.run({
      features: new Tensor(features, [features.length / channelCount, channelCount]),
    });
    return outputs[output].data as Float32Array;
  };

  return {
    /** Returns one row of logits per row of `features`. */
    computeLogits: (features: Float32Array) => runHead(features, 'logits'),

    async computeScores(
      backbone: Dinov2Backbone,
      color: ColorImage,
      patchCount: number,
      mirror: boolean,
    ): Promise<ClassScoreMap> {
      const { data, resizedImage, rows, columns } = await backbone.computeFeatures(color, patchCount);
      const probabilities = await runHead(data, 'probabilities');
      if (mirror) {
        const mirroredProbabilities = await runHead(
          (await backbone.computeFeatures(color, patchCount, true)).data,
          'probabilities',
        );
        for (let patch = 0; patch < rows * columns; patch++) {
          const [offset, mirroredOffset] = [
            classCount * patch,
            classCount * (patch + columns - 1 - 2 * (patch % columns)),
          ];
          for (let i = 0; i < classCount; i++)
            probabilities[offset + i] = (probabilities[offset + i] + mirroredProbabilities[mirroredOffset + i]) / 2;
        }
      }
      return {
        ...upsampleEdgeAware(probabilities, { rows, columns }, resizedImage),
        kind: 'probabilities',
        layout: 'hwc',
      };
    },

    close: () => session.release(),
  };
}
