import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readPeakMemoryMb } from './memory.js';

describe('peak memory', () => {
  it('excludes the memory of the parent process', () => {
    const allocation = new Uint8Array(3e8).fill(1);
    const script = `console.log((await import('${import.meta.resolve('./memory.js')}')).${readPeakMemoryMb.name}())`;
    const childMb = Number(execFileSync(process.execPath, ['--input-type=module', '-e', script]));
    assert.ok(childMb > 10 && childMb < 150, `${childMb}`);
    assert.ok(readPeakMemoryMb() > allocation.length / 2 ** 20);
  });
});
