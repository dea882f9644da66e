import { serveWorker } from '../../core/runtime/worker.js';
import { handleScoreRequest } from './request-handler.js';

serveWorker({ handleScoreRequest });
