import { allocateCloud } from '../../../core/geometry/cloud.js';
import { UserError } from '../../../core/runtime/errors.js';
import { computeVertexNormals } from '../../../core/geometry/mesh.js';
import { readPly } from '../../../core/io/ply.js';
import { SILENT_REPORTER, type Reporter } from '../../../core/runtime/reporter.js';
import type { PosedView, ReconstructedScene } from '../../../core/geometry/scene.js';
import { findNearestStampIndex } from '../../../core/geometry/stamps.js';
import type { Source, SourceOptions } from '../../source.js';
import { openScanFrames } from './frames.js';
import { readPointceptScene } from './pointcept.js';
import { findScanFiles, isPointceptScene, MESH_SUFFIX } from './scan.js';
import { assertVertexCount, findGroundTruthReader, type ScanGroundTruth } from './ground-truth.js';

/** `cloud` is unlabeled. `groundTruth` has the same points in the same order. */
export interface ScanNetScene extends ReconstructedScene {
  readonly groundTruth?: ScanGroundTruth;
}

function getPosedViews(source: Source): PosedView[] {
  return source.poses.flatMap(({ stampS, pose }) => {
    const index = findNearestStampIndex(source.stampsS, stampS);
    return source.stampsS[index] === stampS ? { worldFromCamera: pose, read: () => source.readFrame(index) } : [];
  });
}

/** Reads the scene of a scan directory, of the scan that a `.sens` file belongs to, or of a Pointcept directory. */
export async function readScanNetScene(
  path: string,
  options: SourceOptions = {},
  reporter: Reporter = SILENT_REPORTER,
): Promise<ScanNetScene> {
  const scan = await findScanFiles(path);
  if (isPointceptScene(scan.names)) return { ...(await readPointceptScene(scan)), views: [] };

  const meshPath = scan.findFile(MESH_SUFFIX);
  if (!meshPath) {
    throw new UserError(
      `${path} has no mesh (*${MESH_SUFFIX}). To make a map from its frames, use semfuse run with --poses given`,
    );
  }
  const mesh = await readPly(meshPath);
  if (!mesh.colors) throw new UserError(`cannot use ${meshPath}: its vertices have no color`);
  const { positionsM, colors, normals = computeVertexNormals(mesh) } = mesh;
  const groundTruth = await (await findGroundTruthReader(scan, options))?.();
  if (groundTruth) assertVertexCount(`the annotation of ${path}`, groundTruth.labels.length, mesh);
  const frames = await openScanFrames(scan, options, reporter);
  return {
    cloud: { ...allocateCloud(positionsM.length / 3), positionsM, normals, colors },
    views: frames ? getPosedViews(frames.source) : [],
    groundTruth,
  };
}
