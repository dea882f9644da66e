import { fileURLToPath } from 'node:url';
import { runPython } from '../../testing/datasets.js';

const SCRIPT = fileURLToPath(new URL('../../../testing/bags.py', import.meta.url));

/** Runs testing/bags.py. */
export function runBagScript(test, ...args) {
  return JSON.parse(runPython(test, SCRIPT, ...args) || 'null');
}

export const toBuffer = ({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength);
