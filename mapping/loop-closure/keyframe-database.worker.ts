import { serveWorker } from '../../core/runtime/worker.js';
import { KeyframeDatabase } from './keyframe-database.js';

serveWorker(new KeyframeDatabase());
