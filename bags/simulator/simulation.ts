import type { Device } from '../../compute/gpu/device.js';
import { computeFrustumPlanes, type RenderView } from '../../compute/gpu/rasterizer.js';
import type { Camera } from '../../core/geometry/camera.js';
import { composePoses, IDENTITY } from '../../core/geometry/pose.js';
import type { RobotSensors } from '../../core/geometry/robot-sensors.js';
import { UserError } from '../../core/runtime/errors.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { SILENT_REPORTER, type Reporter } from '../../core/runtime/reporter.js';
import { KINECT_CAMERA, openSimulatedSequence } from './sequence.js';
import { SIMULATED_FRAMES_PER_S } from './handheld-trajectory.js';
import type { Source } from '../source.js';
import { createBuildingWorld } from './building.js';
import { generateCorridors } from './corridor.js';
import { generateFloorWorld } from './floor.js';
import { createKinectErrorModel, ROLLING_SHUTTER_READOUT_S } from './kinect-errors.js';
import { openMeshWorld } from './mesh-world.js';
import { SimulatedCrowd } from './people.js';
import { COVER_FRAMES, planSimulationTimeline, type SimulatedEvent } from './timeline.js';
import { generateWarehouse } from './warehouse.js';
import { planWheeledTimeline } from './wheeled-platform.js';
import type { SimulatedWorld } from './world.js';

export interface SimulationOptions {
  /** A labeled PLY file or a ScanNet scan directory. If undefined, `scene` is generated. */
  readonly mesh?: string;
  /** Defaults to `rooms`. */
  readonly scene?: 'rooms' | 'warehouse' | 'corridor';
  /** Defaults to `handheld`. */
  readonly platform?: 'handheld' | 'wheeled';
  /** Angle in degrees by which a wheeled platform's camera is pitched down relative to its published mount. */
  readonly mountError?: number;
  /** Number of rooms to generate. Defaults to 1. */
  readonly rooms?: number;
  /** Frame count. Defaults to one tour, plus four seconds per cover and jump. */
  readonly frames?: number;
  readonly seed?: number;
  /** Defaults to `kinect`. All but `clean` have systematic errors. */
  readonly sensor?: 'clean' | 'kinect' | 'stereo';
  /** Number of people per room, or in the whole of another scene. */
  readonly people?: number;
  readonly covers?: number;
  readonly jumps?: number;
  /** Image size in pixels. The horizontal field of view is always the Kinect's. */
  readonly size?: readonly [width: number, height: number];
}

export interface Simulation extends Source {
  /** Sorted by frame index. */
  readonly events: readonly SimulatedEvent[];
  /** Number of tours before the first event: an integer, or a fraction below 1. */
  readonly tours: number;
  /** The odometry and IMU of a wheeled platform. `poses` are the ground truth on every platform. */
  readonly robot?: RobotSensors;
}

function createCamera(width: number, height: number): Camera {
  const focalPx = (KINECT_CAMERA.fx * width) / KINECT_CAMERA.width;
  return { width, height, fx: focalPx, fy: focalPx, cx: (width - 1) / 2, cy: (height - 1) / 2 };
}

function assertCompatibleOptions({ mesh, scene, rooms, platform, jumps, mountError }: SimulationOptions): void {
  if (mesh !== undefined && rooms) throw new UserError('pass MESH or --rooms, not both');
  if (mesh !== undefined && scene) throw new UserError('pass MESH or --scene, not both');
  if (rooms && scene && scene !== 'rooms') throw new UserError(`--rooms does not apply to --scene ${scene}`);
  if (platform !== 'wheeled') {
    if (mountError) throw new UserError('--mount-error needs --platform wheeled');
  } else if (mesh !== undefined) {
    throw new UserError(
      '--platform wheeled needs a generated --scene, because no route is planned on the floor of MESH',
    );
  } else if (jumps) {
    throw new UserError('--jumps needs --platform handheld, because an IMU cannot measure an instantaneous jump');
  }
}

async function openWorld(
  { mesh, scene = 'rooms', rooms = 1, platform }: SimulationOptions,
  random: () => number,
  reporter: Reporter,
): Promise<SimulatedWorld> {
  if (mesh !== undefined) return openMeshWorld(mesh, random, reporter);
  if (scene === 'rooms') return generateFloorWorld(rooms, random, reporter, platform === 'wheeled');
  return createBuildingWorld(scene === 'warehouse' ? generateWarehouse(random) : generateCorridors(random), reporter);
}

/** Opens a simulated sequence with exact ground truth. Frames are rendered on demand. */
export async function openSimulation(
  device: Device,
  options: SimulationOptions = {},
  reporter = SILENT_REPORTER,
): Promise<Simulation> {
  assertCompatibleOptions(options);
  const {
    platform,
    mountError = 0,
    frames,
    seed = 1,
    sensor = 'kinect',
    people = 0,
    covers = 0,
    jumps = 0,
    size,
  } = options;
  // Each component has a separate random stream, so that changing one option does not affect the others.
  const seeds = createSeededRandom(seed);
  const [worldRandom, pathRandom, sensorRandom, peopleRandom] = Array.from({ length: 4 }, () =>
    createSeededRandom(seeds() * 2 ** 32),
  );
  const camera = size ? createCamera(...size) : KINECT_CAMERA;
  const world = await openWorld(options, worldRandom, reporter);
  const timeline =
    platform === 'wheeled'
      ? planWheeledTimeline(world.route!, { frames, covers, mountErrorDeg: mountError }, pathRandom)
      : planSimulationTimeline(world.tour, { frames, covers, jumps }, pathRandom);
  const { poses, events, tours, robot } = timeline;
  const crowd = new SimulatedCrowd(people, poses, peopleRandom);

  const getRenderInput = (index: number): RenderView => {
    const worldFromCamera = poses[index].pose;
    const isOccluded = events.some(
      ({ kind, endIndex }) => kind === 'cover' && index < endIndex && index >= endIndex - COVER_FRAMES,
    );
    const staticParts = isOccluded
      ? []
      : world.getVisibleParts(worldFromCamera.translation, computeFrustumPlanes(camera, worldFromCamera));
    const peopleParts = staticParts.flatMap(({ area, cullingPlanes }) =>
      crowd.getParts(area, index).map((part) => ({ ...part, cullingPlanes })),
    );
    const worldFromLastRow =
      sensor === 'kinect'
        ? timeline.getPoseAtOffset(index, (ROLLING_SHUTTER_READOUT_S / 2) * SIMULATED_FRAMES_PER_S)
        : undefined;
    return { parts: [...peopleParts, ...staticParts], worldFromCamera, worldFromLastRow };
  };
  const source = await openSimulatedSequence(device, {
    kind: world.kind,
    cullBackFaces: world.cullBackFaces,
    camera,
    poses,
    seed,
    getRenderInput,
    isStereo: sensor === 'stereo',
    getErrorModel: sensor === 'clean' ? undefined : createKinectErrorModel(camera, timeline, sensorRandom),
    readSurface: (rasterizer) => world.readSurface(rasterizer, poses.slice(0, timeline.firstPassFrames)),
  });
  const { groundTruthFromWorld = IDENTITY } = world;
  return {
    ...source,
    poses: poses.map(({ stampS, pose }) => ({ stampS, pose: composePoses(groundTruthFromWorld, pose) })),
    events,
    tours,
    robot,
    odometry: robot
      ?.readOdometry()
      .map(({ stampS, odomFromBase }) => ({ stampS, pose: composePoses(odomFromBase, robot.baseFromCamera) }))
      .toArray(),
  };
}
