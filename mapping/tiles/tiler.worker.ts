import { serveWorker } from '../../core/runtime/worker.js';
import { MapTiler } from './tiler.js';

serveWorker(new MapTiler());
