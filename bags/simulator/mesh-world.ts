import { UserError } from '../../core/runtime/errors.js';
import { computeMeshBounds, computeVertexNormals, type Mesh } from '../../core/geometry/mesh.js';
import {
  IDENTITY,
  invertPose,
  createPoseFromAxes,
  transformPoints,
  type Pose,
  type Vec3,
} from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { MAX_NYU40_ID } from '../datasets/label-images.js';
import { prepareMeshForRendering, readSimulationMesh } from './mesh-file.js';
import { planMeshTour } from './mesh-tour.js';
import { NYU40_FLOOR_ID, TraversabilityGrid } from './traversability.js';
import type { WalkableArea, SimulatedWorld } from './world.js';

const MAX_SIZE_M = 60;
const PERSON_RADIUS_M = 0.29;

/**
 * Returns the mesh-from-upright rotation, whose z is the mesh axis closest to the floor normal. Without floor labels,
 * returns the identity.
 */
function estimateUprightFrame(mesh: Mesh): Pose {
  const { positionsM, labels } = mesh;
  const normals = computeVertexNormals(mesh);
  const { min, max } = computeMeshBounds(mesh);
  const [normalSums, offsetsBelowCenterM] = [
    [0, 0, 0],
    [0, 0, 0],
  ];
  for (let i = 0; i < positionsM.length; i++) {
    if (labels?.[Math.floor(i / 3)] !== NYU40_FLOOR_ID) continue;
    normalSums[i % 3] += Math.abs(normals[i]);
    offsetsBelowCenterM[i % 3] += (min[i % 3] + max[i % 3]) / 2 - positionsM[i];
  }
  const axis = normalSums.lastIndexOf(Math.max(...normalSums));
  const sign = offsetsBelowCenterM[axis] < 0 ? -1 : 1;
  if (axis === 2 && sign > 0) return IDENTITY;
  const createAxisVector = (axisIndex: number, length: number) =>
    [0, 1, 2].map((k) => (k === axisIndex % 3 ? length : 0)) as Vec3;
  return createPoseFromAxes(
    createAxisVector(axis + 1, 1),
    createAxisVector(axis + 2, sign),
    createAxisVector(axis, sign),
    [0, 0, 0],
  );
}

/** Opens a labeled PLY file or a ScanNet scan directory, in meters. The mesh vertices are the ground-truth surface. */
export async function openMeshWorld(path: string, random: () => number, reporter: Reporter): Promise<SimulatedWorld> {
  const inputMesh = await readSimulationMesh(path);
  const { positionsM, labels, triangles } = inputMesh;
  const createMeshError = (reason: string) => new UserError(`cannot simulate ${path}: ${reason}`);
  if (triangles.length === 0) throw createMeshError('it has no faces');
  if (!labels) throw createMeshError('its vertices have no label');
  const invalidId = labels.find((id) => id > MAX_NYU40_ID);
  if (invalidId)
    throw createMeshError(`it has the label ${invalidId}, and labels must be NYU40 ids, from 0 to ${MAX_NYU40_ID}`);
  const groundTruthFromWorld = estimateUprightFrame(inputMesh);
  const upright = { ...inputMesh, positionsM: transformPoints(invertPose(groundTruthFromWorld), positionsM) };
  const { min, max } = computeMeshBounds(upright);
  const sizeM = max.map((value, axis) => value - min[axis]);
  const sizeDescription = `its size is ${sizeM.map((value) => value.toFixed(1)).join(' x ')}`;
  if (!sizeM.every((value) => value <= MAX_SIZE_M)) {
    throw createMeshError(`${sizeDescription}, and the limit is ${MAX_SIZE_M} per axis. Is it in meters?`);
  }

  const grid = new TraversabilityGrid(upright);
  const tour = planMeshTour(grid, random, reporter);
  if (tour.length === 0)
    throw createMeshError(
      `no traversable floor was found; ${sizeDescription}. Is it in meters, with its floor labeled or z up?`,
    );
  const area: WalkableArea = {
    bounds: { min: [min[0], min[1], grid.floorZ], max },
    isFree: (xM, yM) =>
      [grid.lowerClearanceM, grid.upperClearanceM].every(
        (clearanceM) => clearanceM[grid.getCellIndex(xM, yM)] > PERSON_RADIUS_M,
      ),
  };
  const mesh = prepareMeshForRendering(upright);
  return {
    kind: 'simulated scan',
    cullBackFaces: false,
    tour,
    groundTruthFromWorld,
    getVisibleParts: () => [{ mesh, area }],
    readSurface: () => Promise.resolve({ positionsM, labels }),
  };
}
