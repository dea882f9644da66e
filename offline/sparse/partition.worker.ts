import { serveWorker } from '../../core/runtime/worker.js';
import { SparseConvolution } from './convolution.js';
import type { SparseNetwork } from './layers.js';
import { runPartition, type TiledJob } from './partition.js';

const convolution = new SparseConvolution('cpu');
let network: SparseNetwork;

const api = {
  loadNetwork: (loadedNetwork: SparseNetwork) => void (network = loadedNetwork),
  runPartition: (job: TiledJob, threadIndex: number) => runPartition(convolution, network, job, threadIndex),
  close: () => convolution.close(),
};

export type PartitionApi = typeof api;
serveWorker(api);
