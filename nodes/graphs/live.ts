import { UserError } from '../../core/runtime/errors.js';
import type { RunOutput } from '../../pipeline/run-output.js';
import { serializeRun } from '../../pipeline/run-record.js';
import type { Bus } from '../bus/bus.js';
import type { MapperSettings } from '../settings.js';
import type { GraphContext, RunCompletion } from './context.js';
import type { RunLabeler } from './offline-labeling.js';
import { getMapperResult } from './results.js';
import { LIVE_SOURCE } from './settings.js';
import { startMapper } from './startup.js';

/** Maps the images on a ROS 2 graph until Ctrl-C, and then writes the run directory. */
export async function mapLive(
  bus: Bus,
  output: RunOutput,
  settings: MapperSettings,
  { reporter, watchForShutdown }: GraphContext,
  labelRun?: RunLabeler,
): Promise<RunCompletion> {
  const node = await startMapper(bus, settings, reporter);
  const { session } = node;
  await node.attachRunOutput(await output.prepare());
  const shutdown = watchForShutdown();
  reporter.info(`Waiting for images. Ctrl-C saves the map in ${output.directory.path}`);
  await Promise.race([shutdown.requested, session.failure]);

  node.stopInput();
  await node.finish();
  await node.close();
  const { currentMapFrameCount, frameCount, posedFrameCount } = session.getStatistics();
  if (frameCount === 0 && node.firstError) throw new UserError(`no frame could be mapped: ${node.firstError}`);
  if (currentMapFrameCount === 0) return { record: { frames: frameCount, tracked: posedFrameCount } };
  await node.enqueue(() => session.saveResults(output));
  const record = serializeRun({ ...getMapperResult(node, output), source: LIVE_SOURCE });
  await output.finish(record);
  return labelRun?.({ output, record, shutdown, isUnbounded: true }) ?? { record };
}
