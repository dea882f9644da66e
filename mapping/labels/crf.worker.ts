import { transfer } from 'comlink';
import { serveWorker } from '../../core/runtime/worker.js';
import { inferCrfPatches } from './crf-patches.js';

const api = {
  inferPatches(samples: Float32Array) {
    const patches = inferCrfPatches(samples);
    return transfer(patches, [patches.grid.buffer]);
  },
};
export type CrfApi = typeof api;

serveWorker(api);
