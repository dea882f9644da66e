import { join } from 'node:path';
import { allocateCloud, type MapCloud } from '../../../core/geometry/cloud.js';
import { UserError } from '../../../core/runtime/errors.js';
import { LABEL_SETS } from '../../../core/labels/labels.js';
import { readNpy } from '../../../core/io/npy.js';
import type { ScanFiles } from './scan.js';
import { assertVertexCount, type ScanGroundTruth } from './ground-truth.js';

/** Reads a scene preprocessed by Pointcept: one array per file, with -1 as the ignore label. */
export async function readPointceptScene({
  directory,
  names,
}: ScanFiles): Promise<{ cloud: MapCloud; groundTruth?: ScanGroundTruth }> {
  async function readArray(name: string, columns: number, positionsM?: Float32Array): Promise<Float64Array> {
    const path = join(directory, name);
    const { shape, data } = await readNpy(path);
    if (data.length !== shape[0] * columns) {
      throw new UserError(`${path} has the shape (${shape.join(', ')}); expected ${columns} values per point`);
    }
    if (positionsM) assertVertexCount(path, shape[0], { positionsM });
    return data;
  }

  const positionsM = new Float32Array(await readArray('coord.npy', 3));
  const cloud = {
    ...allocateCloud(positionsM.length / 3),
    positionsM,
    normals: new Float32Array(await readArray('normal.npy', 3, positionsM)),
    colors: new Uint8Array(await readArray('color.npy', 3, positionsM)),
  };
  if (!names.includes('segment20.npy')) return { cloud };

  const { classes } = LABEL_SETS.scannet20;
  const labels = Uint16Array.from(await readArray('segment20.npy', 1, positionsM), (index) => classes[index]?.id ?? 0);
  const instances = names.includes('instance.npy')
    ? Uint16Array.from(await readArray('instance.npy', 1, positionsM), (index) => Math.max(0, index + 1))
    : undefined;
  return { cloud, groundTruth: { positionsM, triangles: new Uint32Array(0), labels, instances } };
}
