// colcon runs this script, so that rclnodejs is compiled before the first launch.
import { getErrorMessage } from '../core/runtime/errors.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { loadRclnodejs } from '../nodes/bus/rclnodejs.js';

await loadRclnodejs({ ...SILENT_REPORTER, info: console.error }).catch((error: unknown) => {
  console.error(`semfuse: ${getErrorMessage(error)}`);
  process.exit(1);
});
