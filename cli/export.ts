import type { ExportResult } from '../pipeline/export.js';
import { exportSettings } from '../pipeline/settings.js';
import { defineCommand } from './command.js';
import { serializeExport } from './json-output.js';

function formatExportResult(result: ExportResult): string {
  if ('points' in result) return `Wrote ${result.points} points to ${result.file}`;
  if ('objects' in result) return `Wrote ${result.objects} objects to ${result.file}`;
  const { file, image, width, height, freeM2, floorZM } = result;
  return `Wrote ${file} and ${image}: ${width} x ${height} cells, ${freeM2.toFixed(1)} m² free, the floor at z = ${floorZM.toFixed(2)} m`;
}

export const EXPORT_COMMAND = defineCommand({
  name: 'export',
  summary: 'Export a saved map as a labeled point cloud, an object list or a Nav2 map.',
  example: "semfuse export runs/office office.yaml --costs 'floor mat=40'",
  operands: [
    ['<MAP>', 'a run directory or a .semfuse map'],
    ['<FILE>', '.ply for the cloud, .json for the objects, or .yaml for a Nav2 map with a .pgm of the same name'],
  ],
  settings: exportSettings,
  async execute([map, file], settings, reporter) {
    const [{ exportSavedMap }, { ensureWebGpu }] = await Promise.all([
      import('../pipeline/export.js'),
      import('./webgpu.js'),
    ]);
    const result = await exportSavedMap(map, file, settings, ensureWebGpu, reporter);
    return { json: serializeExport(result), text: formatExportResult(result) };
  },
});
