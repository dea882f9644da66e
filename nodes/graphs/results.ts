import type { RunOutput } from '../../pipeline/run-output.js';
import type { RunResult } from '../../pipeline/run-record.js';
import type { MapperNode } from '../mapper/node.js';

/** Returns the fields of a run's result that the mapper node provides. */
export function getMapperResult(
  { session, status, settings }: MapperNode,
  output: RunOutput,
): Omit<RunResult, 'source'> {
  return {
    outputDirectory: output.directory.path,
    settings,
    labelSetName: status.label_set || undefined,
    devices: session.devices,
    statistics: session.getStatistics(),
    droppedFrameCount: status.dropped,
    skippedFrameCount: status.unreadable,
  };
}
