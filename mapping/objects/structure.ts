import { VoxelHashGrid } from '../../compute/spatial/voxel-hash-grid.js';
import { filterPoints } from '../../compute/spatial/cloud-operations.js';
import { hasClassRole, findClassIdByRole } from '../../core/labels/class-names.js';
import type { MapCloud } from '../../core/geometry/cloud.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { findFloorPlane, getHeightAboveFloor } from '../occupancy/floor.js';

const STRUCTURE_ROLES = ['wall', 'floor', 'ceiling'] as const;
/**
 * Classes that are normally coplanar with a wall or the floor. A class also counts as planar if more than
 * `MIN_COPLANAR_FRACTION` of its voxels are coplanar.
 */
export const PLANAR_CLASS_PATTERN =
  /(?<![a-z])(mat|rug|carpet|picture|painting|poster|door|window(pane)?|whiteboard|mirror|curtain|blinds?|television)(?![a-z])/i;
const MIN_COPLANAR_FRACTION = 0.8;
/** Minimum count of wall-labeled voxels for a column to be a wall. Fewer may be misclassified furniture sides. */
const MIN_WALL_COLUMN_VOXELS = 24;
const FLOOR_TOLERANCE_M = 0.04;
/** A wall or floor label of at least this confidence is never ambiguous. */
const MIN_TRUSTED_CONFIDENCE = 0.8;

/** Returns the class ids of wall and floor, each `undefined` if `labelSet` lacks it. */
export const getWallAndFloorLabels = (labelSet: LabelSet) => [
  findClassIdByRole(labelSet, 'wall'),
  findClassIdByRole(labelSet, 'floor'),
];

/**
 * Returns the voxels that may belong to objects. Also removes object labels that leaked onto the floor or wall, which
 * would enlarge boxes and connect neighboring objects. Retains ambiguous voxels: those with a low-confidence wall or
 * floor label that lie on neither surface.
 */
export function removeWallAndFloorVoxels(voxels: MapCloud, labelSet: LabelSet, voxelM: number): MapCloud {
  const { positionsM, normals, labels, confidences } = voxels;
  const [wallLabel, floorLabel] = getWallAndFloorLabels(labelSet);
  const floor = findFloorPlane([voxels], labelSet);
  const flattened = positionsM.slice();
  for (let offset = 2; offset < flattened.length; offset += 3) flattened[offset] = 0;
  const { cellByPoint: columnByVoxel, count } = new VoxelHashGrid(flattened, voxelM);
  const wallCounts = new Uint16Array(count);
  for (let voxel = 0; voxel < labels.length; voxel++)
    if (labels[voxel] === wallLabel) wallCounts[columnByVoxel[voxel]]++;

  const [isCoplanar, isAmbiguous] = [new Uint8Array(labels.length), new Uint8Array(labels.length)];
  const [voxelCounts, coplanarCounts] = [new Uint32Array(2 ** 16), new Uint32Array(2 ** 16)];
  for (let voxel = 0, offset = 0; voxel < labels.length; voxel++, offset += 3) {
    const normalZ = normals[offset + 2];
    const heightM = floor
      ? getHeightAboveFloor(floor, positionsM[offset], positionsM[offset + 1], positionsM[offset + 2])
      : Infinity;
    isCoplanar[voxel] = Number(
      normalZ > 0.7
        ? Math.abs(heightM) < FLOOR_TOLERANCE_M
        : wallCounts[columnByVoxel[voxel]] >= MIN_WALL_COLUMN_VOXELS,
    );
    // A downward-facing surface may be a ceiling, which some label sets classify as wall.
    if ((labels[voxel] === wallLabel || labels[voxel] === floorLabel) && confidences[voxel] < MIN_TRUSTED_CONFIDENCE)
      isAmbiguous[voxel] = Number(!isCoplanar[voxel] && heightM > FLOOR_TOLERANCE_M && normalZ > -0.7);
    voxelCounts[labels[voxel]]++;
    coplanarCounts[labels[voxel]] += isCoplanar[voxel];
  }
  const kinds: ('flat' | 'solid')[] = [];
  for (const { id, name } of labelSet.classes) {
    if (STRUCTURE_ROLES.some((role) => hasClassRole(name, role))) continue;
    kinds[id] =
      PLANAR_CLASS_PATTERN.test(name) || coplanarCounts[id] > MIN_COPLANAR_FRACTION * voxelCounts[id]
        ? 'flat'
        : 'solid';
  }
  return filterPoints(
    voxels,
    (label, voxel) =>
      kinds[label] === 'flat' || (kinds[label] === 'solid' && !isCoplanar[voxel]) || isAmbiguous[voxel] > 0,
  );
}
