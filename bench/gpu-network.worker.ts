// The default segmenter with synthetic backbone weights, whose inference time equals that of trained weights.
import type { ColorImage } from '../core/geometry/frame.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import type { Segmentation } from '../core/labels/segmentation.js';
import { serveWorker } from '../core/runtime/worker.js';
import { Dinov2Backbone } from '../networks/segmenter/backbone.js';
import { PixelClassifier } from '../networks/segmenter/classifier.js';
import { openHeadSession } from '../networks/segmenter/head.js';
import { getSyntheticTensor } from '../networks/checkpoints/synthetic-weights.js';
import { readBundledModel } from '../networks/segmenter/model.js';
import { runWithBestProvider, type DeviceRequest } from '../networks/onnx/runtime.js';

let segmentImage: (color: ColorImage) => Promise<Segmentation>;

const api = {
  /** Loads the network, and returns a description of its execution provider. */
  async open(request: DeviceRequest): Promise<string> {
    const model = await readBundledModel('balanced');
    const { result: backbone, description } = await runWithBestProvider(request, (provider) =>
      Dinov2Backbone.open(model, provider, SILENT_REPORTER, undefined, getSyntheticTensor),
    );
    const [header, classifier] = [
      await openHeadSession(model.head),
      new PixelClassifier({ labelSet: LABEL_SETS.nyu40 }),
    ];
    segmentImage = async (color) =>
      classifier.classify(await header.computeScores(backbone, color, model.patchCount, model.mirror));
    return description;
  },
  segment: (color: ColorImage) => segmentImage(color),
};

export type NetworkApi = typeof api;
serveWorker(api);
