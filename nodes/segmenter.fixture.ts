// Runs the segmenter node in a separate process, with a network that predicts one class for all pixels: `node FILE
// CLASS_ID`.
import { once } from 'node:events';
import { LABEL_SETS } from '../core/labels/labels.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { createSegmentationFromLabels } from '../core/labels/segmentation.js';
import { openRosBus } from './bus/ros.js';
import { SegmenterNode } from './segmenter.js';

const labels = { width: 8, height: 6, data: new Uint16Array(48).fill(Number(process.argv[2])) };
const bus = await openRosBus('segmenter', [], SILENT_REPORTER);
new SegmenterNode(
  bus,
  { labelSet: LABEL_SETS.nyu40, segment: async () => createSegmentationFromLabels(labels, 0.9) },
  SILENT_REPORTER,
);
await once(process, 'SIGINT');
await bus.close();
