import { open } from 'node:fs/promises';
import { promisify } from 'node:util';
import { inflate } from 'node:zlib';
import { checkSharedView } from '../../../core/geometry/calibration-checks.js';
import { getErrorMessage, UserError } from '../../../core/runtime/errors.js';
import { convertDepthToMeters, type ColorImage } from '../../../core/geometry/frame.js';
import { decodeColorImage } from '../../../core/io/images.js';
import {
  composePoses,
  IDENTITY,
  invertPose,
  createPoseFromRowMajor,
  computePoseDistance,
  type Pose,
  type StampedPose,
} from '../../../core/geometry/pose.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { RgbdRegistration, type ImageDimensions } from '../../../core/geometry/rgbd-registration.js';
import { MAX_STAMP_S } from '../../../core/geometry/stamps.js';
import { resolveSourceCamera, type IntrinsicsTuple } from '../image-directory.js';
import { DEFAULT_FRAMES_PER_S, isRigidMatrix } from '../numbered-frames.js';
import type { Source, SourceOptions } from '../../source.js';
import { indexSensFile, readFileRange, type SensFrame, type SensHeader } from './sens-index.js';

const STAMP_STEP_S = { min: 0.001, max: 5 };
const MIN_BASELINE_M = 0.001;

const getIntrinsics = ({ intrinsic }: SensHeader['color' | 'depth']): IntrinsicsTuple => [
  intrinsic[0],
  intrinsic[5],
  intrinsic[2],
  intrinsic[6],
];

/** Many scans have zero or partly invalid timestamps. If any is invalid, all are replaced by a constant frame rate. */
function getStampsS(frames: readonly SensFrame[]): number[] {
  const recordedS = frames.map(({ stampUs }) => stampUs / 1e6);
  const isValid = recordedS.every((stampS, i) => {
    const stepS = stampS - recordedS[i - 1];
    return stampS < MAX_STAMP_S && (i === 0 || (stepS >= STAMP_STEP_S.min && stepS <= STAMP_STEP_S.max));
  });
  return isValid ? recordedS : frames.map((_, index) => index / DEFAULT_FRAMES_PER_S);
}

/** Skips non-rigid matrices; ScanNet marks tracking loss with infinities. */
function getPoses(frames: readonly SensFrame[], stampsS: readonly number[], depthFromColor: Pose): StampedPose[] {
  return frames.flatMap(({ worldFromCamera }, index) =>
    isRigidMatrix(worldFromCamera)
      ? { stampS: stampsS[index], pose: composePoses(createPoseFromRowMajor(worldFromCamera), depthFromColor) }
      : [],
  );
}

async function decodeDepth(bytes: Buffer, { codec, width, height }: SensHeader['depth']) {
  const length = 2 * width * height;
  // A chunk larger than the output lets zlib finish in one pass.
  const units =
    codec === 'raw' ? bytes : await promisify(inflate)(bytes, { chunkSize: length + 64, maxOutputLength: length });
  if (units.length !== length) throw new Error(`its depth has ${units.length} bytes where ${length} were expected`);
  const aligned = units.byteOffset % 2 === 0 ? units : new Uint8Array(units);
  return { width, height, data: new Uint16Array(aligned.buffer, aligned.byteOffset, width * height) };
}

async function decodeSensColor(
  bytes: Buffer,
  { codec, width, height }: SensHeader['color'],
  size: ImageDimensions,
): Promise<ColorImage> {
  if (codec !== 'raw') {
    return decodeColorImage(bytes, (image) => image.resize(size.width, size.height, { fit: 'fill', kernel: 'linear' }));
  }
  if (bytes.length !== 3 * width * height)
    throw new Error(`its color image has ${bytes.length} bytes; expected ${3 * width * height}`);
  return { width, height, data: bytes };
}

/**
 * Returns undefined if the extrinsics are invalid or the cameras coincide, as in the published scans, which are already
 * registered.
 */
function getColorFromDepth({ color, depth }: SensHeader): Pose | undefined {
  if (!isRigidMatrix(color.extrinsic) || !isRigidMatrix(depth.extrinsic)) return undefined;
  const colorFromDepth = composePoses(
    invertPose(createPoseFromRowMajor(color.extrinsic)),
    createPoseFromRowMajor(depth.extrinsic),
  );
  return computePoseDistance(IDENTITY, colorFromDepth).distanceM > MIN_BASELINE_M ? colorFromDepth : undefined;
}

/** Opens a file in ScanNet's recording format. Frames are read on demand. */
export async function openSensFile(path: string, options: SourceOptions, reporter: Reporter): Promise<Source> {
  const { header, frames } = await indexSensFile(path, reporter);
  const stampsS = getStampsS(frames);
  const resolveCamera = (sensor: SensHeader['color' | 'depth'], cameraOptions: SourceOptions) =>
    resolveSourceCamera(path, sensor, cameraOptions, () => getIntrinsics(sensor), reporter);
  const depthCamera = await resolveCamera(header.depth, options);
  const colorFromDepth = getColorFromDepth(header);
  if (!colorFromDepth) checkSharedView(header, options.intrinsics !== undefined, path, reporter);
  const registration =
    colorFromDepth &&
    new RgbdRegistration({ color: await resolveCamera(header.color, {}), depth: depthCamera, colorFromDepth });
  const camera = registration?.camera ?? depthCamera;

  async function readImages<Color>(index: number, convertColor: (bytes: Buffer) => Color | Promise<Color>) {
    const { byteOffset, colorBytes, depthBytes } = frames[index];
    try {
      const file = await open(path);
      const bytes = await readFileRange(file, byteOffset, colorBytes + depthBytes).finally(() => file.close());
      const [units, color] = await Promise.all([
        decodeDepth(bytes.subarray(colorBytes), header.depth),
        convertColor(bytes.subarray(0, colorBytes)),
      ]);
      const depth = convertDepthToMeters(units, options.depthUnitsPerM ?? header.depthUnitsPerM);
      return { color, depth: registration?.alignDepth(depth) ?? depth };
    } catch (error) {
      throw new UserError(`${path}, frame ${index} at byte ${byteOffset}: ${getErrorMessage(error)}`);
    }
  }

  const format = header.color.codec;
  return {
    kind: 'ScanNet .sens file',
    camera,
    stampsS,
    poses: getPoses(frames, stampsS, invertPose(colorFromDepth ?? IDENTITY)),
    readFrame: async (index) => ({
      stampS: stampsS[index],
      camera,
      ...(await readImages(index, (bytes) => decodeSensColor(bytes, header.color, camera))),
    }),
    readEncoded: format === 'raw' ? undefined : (index) => readImages(index, (bytes) => ({ format, bytes })),
    close() {},
  };
}
