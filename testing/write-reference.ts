import { writeFileSync } from 'node:fs';
import { REFERENCE_PATH, generateReferencePage } from './reference-page.js';

writeFileSync(REFERENCE_PATH, await generateReferencePage());
