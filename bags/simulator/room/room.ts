import type { Device } from '../../../compute/gpu/device.js';
import { computeMeshBounds } from '../../../core/geometry/mesh.js';
import { createSeededRandom } from '../../../core/runtime/random.js';
import type { Source } from '../../source.js';
import { bakeScene } from './bake.js';
import { KINECT_CAMERA, openSimulatedSequence, type SimulatedSequence } from '../sequence.js';
import { furnishRoom } from './layout.js';
import { generateHandheldTrajectory } from '../handheld-trajectory.js';
import { SceneBuilder, type SceneGeometry } from './shapes.js';
import { sampleGroundTruthSurface } from '../ground-truth-surface.js';

function generateRoom(seed: number): SimulatedSequence {
  const random = createSeededRandom(seed);
  const poses = generateHandheldTrajectory(random);
  const scene: SceneGeometry = { grids: [], lights: [] };
  furnishRoom(new SceneBuilder(scene), seed, random);
  const mesh = bakeScene(scene);
  return {
    kind: 'generated room',
    camera: KINECT_CAMERA,
    poses,
    seed,
    cullBackFaces: true,
    getRenderInput: (index) => ({ parts: [{ mesh }], worldFromCamera: poses[index].pose }),
    readSurface: (rasterizer) => sampleGroundTruthSurface(rasterizer, poses, computeMeshBounds(mesh), () => [{ mesh }]),
  };
}

/** Opens a simulated handheld sequence of a furnished room, with ground-truth poses, labels and surface. */
export function openGeneratedRoom(device: Device, seed = 1): Promise<Source> {
  return openSimulatedSequence(device, generateRoom(seed));
}
