import { z } from 'zod';
import { sourceSettings } from '../bags/settings.js';
import { ensureDriver } from '../compute/gpu/driver.js';
import { checkIntrinsics, createProvidedCamera, hasSameSize } from '../core/geometry/calibration-checks.js';
import type { Camera } from '../core/geometry/camera.js';
import { UserError } from '../core/runtime/errors.js';
import type { Frame } from '../core/geometry/frame.js';
import { createPose } from '../core/geometry/pose.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { parseSettings } from '../core/runtime/settings.js';
import { openBackends } from '../pipeline/backends.js';
import { RunOutput } from '../pipeline/run-output.js';
import { serializeLibraryRun } from '../pipeline/run-record.js';
import { MappingSession } from '../pipeline/session.js';
import { sessionSettings } from '../pipeline/settings.js';
import { LibraryBoundary } from './boundary.js';
import {
  fromPublicCamera,
  fromPublicImage,
  isSourceCamera,
  toPublicLabelSet,
  toPublicMapCloud,
  toPublicPose,
  toPublicTrajectory,
} from './conversions.js';
import type * as Public from './types.js';

const { poses, model, classes, every, maxDepth, maxMemory, loops, device, load } = sessionSettings.shape;
const live = z.boolean().default(false);
const MAPPER_OPTIONS_SCHEMA = z.object({
  poses,
  model,
  classes,
  every,
  maxDepth,
  maxMemory,
  loops,
  device,
  load,
  intrinsics: sourceSettings.shape.intrinsics,
  live,
});

/** Returns a function that gives a frame's checked camera: that of the `intrinsics` option, if set, else its own. */
function createCameraResolver({ intrinsics }: Pick<Public.MapperOptions, 'intrinsics'>, reporter: Reporter) {
  let providedCamera: Camera | undefined;
  return ({ camera, depth }: Public.Frame): Camera => {
    if (intrinsics) {
      if (!providedCamera || !hasSameSize(providedCamera, depth))
        providedCamera = createProvidedCamera(intrinsics, depth, reporter);
      return providedCamera;
    }
    if (!isSourceCamera(camera)) checkIntrinsics(camera, 'frame.camera');
    return fromPublicCamera(camera);
  };
}

/**
 * Validates and copies a frame. Segmentation and keyframe insertion read it after `process` resolves, when the caller
 * may have reused its buffers.
 */
function validateAndCopyFrame(frame: Public.Frame, resolveCamera: (frame: Public.Frame) => Camera): Frame {
  const { stampS, depth, color } = frame;
  if (!Number.isFinite(stampS)) throw new UserError(`frame.stampS must be a finite number of seconds, not ${stampS}`);
  if (!(depth.data instanceof Float32Array) || depth.data.length !== depth.width * depth.height)
    throw new UserError('depth.data must be a Float32Array of meters with width * height values; see depthFromUnits');
  if (!(color.data instanceof Uint8Array) || color.data.length !== 3 * color.width * color.height)
    throw new UserError('color.data must be a Uint8Array of RGB values with 3 * width * height bytes');
  return {
    stampS,
    camera: resolveCamera(frame),
    depth: fromPublicImage(depth, new Float32Array(depth.data)),
    color: fromPublicImage(color, new Uint8Array(color.data)),
  };
}

export async function openLibraryMapper(
  options: Public.MapperOptions,
  publicReporter?: Public.Reporter,
): Promise<Public.Mapper> {
  const unknownOption = Object.keys(options).find((key) => !Object.hasOwn(MAPPER_OPTIONS_SCHEMA.shape, key));
  if (unknownOption !== undefined) throw new UserError(`the mapper has no option ${JSON.stringify(unknownOption)}`);
  const settings = parseSettings(MAPPER_OPTIONS_SCHEMA, { ...options }, (key) => key);
  const boundary = new LibraryBoundary(publicReporter, [...Object.keys(MAPPER_OPTIONS_SCHEMA.shape), 'overwrite'], {
    out: 'directory',
    depthScale: 'depthUnitsPerM',
  });
  const { reporter } = boundary;
  const session = await boundary.runOperation(async () => {
    await ensureDriver(settings.device, (message) => reporter.info(message));
    const backends = await openBackends(settings, reporter);
    return MappingSession.open(backends, { ...settings, localise: false, lossless: !settings.live }, reporter);
  });
  const { jobs, devices } = session;

  const resolveCamera = createCameraResolver(settings, reporter);
  let closePromise: Promise<void> | undefined;
  const enqueueJob = <Result>(job: () => Promise<Result>): Promise<Result> => {
    if (closePromise) return Promise.reject(new UserError('the mapper is closed'));
    return boundary.runOperation(() => jobs.add(job));
  };
  const enqueueAfterFlush = <Result>(readResult: () => Result | Promise<Result>) =>
    enqueueJob(() => session.flush().then(readResult));

  return {
    labelSet: toPublicLabelSet(session.labelSet),
    devices: { kernels: devices.kernels, network: devices.network },
    async process(frame, worldFromCamera) {
      if (settings.poses === 'given' && !worldFromCamera)
        throw new UserError('worldFromCamera is required for each frame when `poses` is "given"');
      const frameCopy = boundary.runSynchronously(() => validateAndCopyFrame(frame, resolveCamera));
      const sourcePose = worldFromCamera && createPose([...worldFromCamera.translation], worldFromCamera.rotation);
      const pose = await enqueueJob(() => session.processFrame({ frame: frameCopy, sourcePose }));
      if (!pose) return undefined;
      return {
        mapFromCamera: toPublicPose(pose.mapFromCamera),
        odomFromCamera: toPublicPose(pose.odomFromCamera),
        state: pose.state,
      };
    },
    trajectory: () => enqueueAfterFlush(() => toPublicTrajectory(session.mapper.getTrajectory())),
    cloud: () => enqueueAfterFlush(() => session.mapper.readCloud()).then(toPublicMapCloud),
    save: (directory, { overwrite = false } = {}) =>
      enqueueAfterFlush(async () => {
        const statistics = session.getStatistics();
        if (statistics.surfelCount === 0) throw new UserError('there is no map to save: no frame has been mapped');
        await using output = new RunOutput(directory, overwrite);
        await session.saveResults(await output.prepare());
        await output.finish(serializeLibraryRun(settings, devices, statistics));
      }),
    close: () => (closePromise ??= jobs.add(() => session.close())),
  };
}
