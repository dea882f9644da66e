import { serveWorker } from '../../core/runtime/worker.js';
import { LiveScorerAdapter } from './live.js';

serveWorker(new LiveScorerAdapter());
