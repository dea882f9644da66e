import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { listDirectory } from '../bags/datasets/image-directory.js';
import { isScanNetDirectory, isSensFile } from '../bags/datasets/scannet/scan.js';
import { readScanNetScene } from '../bags/datasets/scannet/scene.js';
import { allocateCloud } from '../core/geometry/cloud.js';
import type { DeviceChoice } from '../core/runtime/device-choice.js';
import { UserError } from '../core/runtime/errors.js';
import { computeVertexNormals } from '../core/geometry/mesh.js';
import { readPly } from '../core/io/ply.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { ReconstructedScene } from '../core/geometry/scene.js';
import type { WebGpuPreparer } from './backends.js';
import { RunDirectory } from './run-directory.js';

async function readPlyScene(path: string): Promise<ReconstructedScene> {
  const ply = await readPly(path);
  const { positionsM, colors } = ply;
  if (!colors) throw new UserError(`cannot label ${path}: its vertices have no red, green and blue properties`);
  const defaultCloud = allocateCloud(positionsM.length / 3);
  const normals = ply.normals ?? (ply.triangles.length > 0 ? computeVertexNormals(ply) : defaultCloud.normals);
  return { cloud: { ...defaultCloud, positionsM, colors, normals }, views: [] };
}

/**
 * Reads a run directory, a map file, a colored PLY or PCD file, or a ScanNet scene. Only a map file requires WebGPU.
 */
export async function readLabelingInput(
  path: string,
  device: DeviceChoice,
  reporter: Reporter,
  prepareWebGpu?: WebGpuPreparer,
): Promise<ReconstructedScene> {
  async function readMap(mapPath: string): Promise<ReconstructedScene> {
    await prepareWebGpu?.(device, reporter);
    const { openDevice } = await import('../compute/gpu/device.js');
    return (await import('./saved-scene.js')).readSavedScene(await openDevice(device), mapPath, reporter);
  }

  if (!existsSync(path)) throw new UserError(`${path} does not exist`);
  if ((await stat(path)).isDirectory()) {
    const directory = new RunDirectory(path);
    if (directory.hasMap) return readMap(directory.mapPath);
    if (existsSync(directory.cloudPath)) return readPlyScene(directory.cloudPath);
    if (isScanNetDirectory(await listDirectory(path))) return readScanNetScene(path, {}, reporter);
  } else {
    const extension = extname(path).toLowerCase();
    if (extension === '.semfuse') return readMap(path);
    if (extension === '.ply' || extension === '.pcd') return readPlyScene(path);
    if (isSensFile(path)) return readScanNetScene(path, {}, reporter);
  }
  throw new UserError(
    `${path} is not a run directory, a .semfuse map, a .ply or .pcd file or a ScanNet scene. To map a recording first, use semfuse run.`,
  );
}
