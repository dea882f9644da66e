import { z } from 'zod';
import { UserError } from '../../../core/runtime/errors.js';
import type { Mesh } from '../../../core/geometry/mesh.js';
import { readPly } from '../../../core/io/ply.js';
import { SILENT_REPORTER, type Reporter } from '../../../core/runtime/reporter.js';
import { readJson } from '../../../core/io/text-file.js';
import { MAX_NYU40_ID } from '../label-images.js';
import type { SourceOptions } from '../../source.js';
import { MISSING_LABEL_TABLE_HINT, findLabelTable, normalizeCategoryName } from './label-table.js';
import { MESH_SUFFIX, type ScanFiles } from './scan.js';

/** The annotated mesh. Pointcept's scenes have no triangles. */
export interface ScanGroundTruth extends Mesh {
  /** NYU40 ids. */
  readonly labels: Uint16Array;
  /** 1-based instance id per vertex, or 0 for none. Undefined if the scan has no instance annotation. */
  readonly instances?: Uint16Array;
}

/** `z.array` would report a separate issue for each of up to a million invalid values. */
const NUMBERS = z.custom<number[]>((list) => Array.isArray(list) && list.every(Number.isFinite), 'expected numbers');
const SEGMENTS = z.object({ segIndices: NUMBERS });
const AGGREGATION = z.object({
  segGroups: z.array(z.object({ objectId: z.int().min(0).max(65534), label: z.string(), segments: NUMBERS })),
});

/** Returns the annotated object of each vertex. */
async function readObjects(segmentsPath: string, aggregationPath: string, mesh: Mesh) {
  const { segIndices } = await readJson(segmentsPath, SEGMENTS);
  assertVertexCount(segmentsPath, segIndices.length, mesh);
  const { segGroups } = await readJson(aggregationPath, AGGREGATION);
  const bySegment = new Map(segGroups.flatMap((group) => group.segments.map((segment) => [segment, group] as const)));
  return segIndices.map((segment) => bySegment.get(segment));
}

export function assertVertexCount(path: string, count: number, { positionsM }: Pick<Mesh, 'positionsM'>): void {
  if (3 * count === positionsM.length) return;
  throw new UserError(`${path} describes ${count} points, and the scan has ${positionsM.length / 3}`);
}

/**
 * Returns a function that reads the scan's ground truth from the labeled mesh, or else from the object annotations and
 * the label table. Returns undefined if neither is available.
 */
export async function findGroundTruthReader(
  scan: ScanFiles,
  options: SourceOptions,
  reporter: Reporter = SILENT_REPORTER,
): Promise<(() => Promise<ScanGroundTruth>) | undefined> {
  const labeledPath = scan.findFile('_vh_clean_2.labels.ply');
  const meshPath = labeledPath ?? scan.findFile(MESH_SUFFIX);
  const segmentsPath = scan.findFile('_vh_clean_2.0.010000.segs.json');
  const aggregationPath = scan.findFile('.aggregation.json') ?? scan.findFile('_vh_clean.aggregation.json');
  const hasObjects = segmentsPath && aggregationPath;
  const table = !labeledPath && hasObjects ? await findLabelTable(scan, options) : undefined;
  if (meshPath && hasObjects && !labeledPath && !table) {
    reporter.warn(`continuing without the labels of ${meshPath}. ${MISSING_LABEL_TABLE_HINT}`);
  }
  if (!meshPath || !(labeledPath || table)) return undefined;

  return async () => {
    const mesh = await readPly(meshPath);
    const objects = hasObjects ? await readObjects(segmentsPath, aggregationPath, mesh) : undefined;
    const labels =
      table && objects
        ? Uint16Array.from(
            objects,
            (object) => (object && table.nyu40ByName.get(normalizeCategoryName(object.label))) ?? 0,
          )
        : // A few published scans contain out-of-range ids.
          mesh.labels?.map((id) => (id > MAX_NYU40_ID ? 0 : id));
    if (!labels) throw new UserError(`cannot use ${meshPath}: its vertices have no label`);
    const instances = objects && Uint16Array.from(objects, (object) => (object ? object.objectId + 1 : 0));
    return { positionsM: mesh.positionsM, triangles: mesh.triangles, labels, instances };
  };
}
