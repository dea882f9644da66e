import { serveWorker } from '../core/runtime/worker.js';
import { GridAndObjectBuilder } from './grid-and-objects.js';

serveWorker(new GridAndObjectBuilder());
