import assert from 'node:assert/strict';
import { LibraryBoundary } from './boundary.js';

function translateWarning(message) {
  let received;
  const reporter = { warn: (text) => (received = text) };
  new LibraryBoundary(reporter, ['maxMemory', 'model'], { depthScale: 'depthUnitsPerM' }).reporter.warn(message);
  return received;
}

describe('Boundary', () => {
  it('replaces the flags that are options of the function', () => {
    assert.equal(
      translateWarning('--max-memory sets it (--model). See --depth-scale.'),
      '`maxMemory` sets it (`model`). See `depthUnitsPerM`.',
    );
  });

  it("preserves paths, other programs' flags and shell commands", () => {
    for (const message of [
      'cannot read maps/--model or --model.onnx',
      'install with --ignore-scripts',
      'run\n  optimum-cli export onnx --model name',
    ])
      assert.equal(translateWarning(message), message);
  });
});
