import { sourceSettings } from '../bags/settings.js';
import type { SourceInspection, SourceSummary } from '../pipeline/source-inspection.js';
import { defineCommand } from './command.js';
import { serializeSourceInspection } from './json-output.js';
import { formatTable } from './terminal.js';

function formatFrameSummary(summary: SourceSummary): string[] {
  const { frameCount, durationS, camera, medianDepthM } = summary;
  const rate = durationS > 0 ? ` in ${durationS.toFixed(1)} s, ${((frameCount - 1) / durationS).toFixed(1)} Hz` : '';
  const intrinsics = (['fx', 'fy', 'cx', 'cy'] as const).map((key) => `${key} ${camera[key].toFixed(1)}`).join(', ');
  return [
    `Frames:   ${frameCount}${summary.hasSingleFrames ? ' single frames, each a separate scene' : rate}`,
    `Camera:   ${camera.width} x ${camera.height}, ${intrinsics}`,
    `Depth:    ${medianDepthM === null ? 'no valid pixel' : `median ${medianDepthM.toFixed(2)} m`} in the middle frame`,
    `Truth:    ${summary.posedFrameCount} frames with a pose, ${summary.labeledFrameCount} with labels, ${summary.surfacePointCount} labeled surface points`,
  ];
}

function formatTopicTable({ topics, messageCount }: NonNullable<SourceInspection['bag']>): string {
  const rows = topics.map(({ name, type, count }) => [name, type, String(count)]);
  return formatTable(['Topic', 'Type', 'Messages'], [...rows, ['All', '', String(messageCount)]]);
}

function formatInspection({ summary, bag }: SourceInspection): string {
  const { kind, missingInputs } = summary;
  return [
    ...(bag ? [formatTopicTable(bag)] : []),
    `Source:   ${kind}`,
    ...('camera' in summary ? formatFrameSummary(summary) : []),
    ...(missingInputs.length > 0 ? missingInputs : ['nothing']).map((message) => `Missing:  ${message}`),
  ].join('\n');
}

export const INFO_COMMAND = defineCommand({
  name: 'info',
  summary: 'Summarize a recording, and list the inputs that it lacks for mapping or scoring.',
  example: 'semfuse info my_bag',
  operands: [['<SOURCE>', 'a dataset or a bag']],
  settings: sourceSettings,
  async execute([path], settings, reporter) {
    const { inspectSource } = await import('../pipeline/source-inspection.js');
    const inspection = await inspectSource(path, { ...settings, depthUnitsPerM: settings.depthScale }, reporter);
    return { json: serializeSourceInspection(inspection), text: formatInspection(inspection) };
  },
});
