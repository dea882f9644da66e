import { transfer } from 'comlink';
import type { ColorImage, DepthImage } from '../../core/geometry/frame.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { Segmentation } from '../../core/labels/segmentation.js';
import { serveWorker } from '../../core/runtime/worker.js';
import type { PixelClassifier } from './classifier.js';
import type { SegmentationNetwork, SegmenterSettings } from './network.js';
import { createPixelClassifier, describeModel, openSegmentationNetwork } from './open-network.js';

let network: SegmentationNetwork;
let classifier: PixelClassifier;

const api = {
  async open(settings: SegmenterSettings, reporter: Reporter) {
    network = await openSegmentationNetwork(settings, reporter);
    classifier = await createPixelClassifier(network, settings.classes);
    const { description, depth } = network;
    return { modelSummary: describeModel(network, classifier), description, depth, labelSet: classifier.labelSet };
  },

  /** Clears `busyFlag` on completion, for a main thread that is exiting and cannot receive messages. */
  async segment(color: ColorImage, depth: DepthImage | undefined, busyFlag: Int32Array): Promise<Segmentation> {
    try {
      const segmentation = await classifier.classify(await network.computeScores(color, depth));
      return transfer(segmentation, [segmentation.data.buffer as ArrayBuffer]);
    } finally {
      Atomics.store(busyFlag, 0, 0);
      Atomics.notify(busyFlag, 0);
    }
  },

  async close(): Promise<void> {
    await network.close();
    await classifier.close();
  },
};

export type SegmenterApi = typeof api;
serveWorker(api);
