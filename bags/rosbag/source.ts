import type { Sharp } from 'sharp';
import { formatSize, hasSameAspectRatio, type ImageSize } from '../../core/geometry/calibration-checks.js';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import { decodeColorImage, readImageSize } from '../../core/io/images.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { ImagePair } from '../../msgs/camera-calibration.js';
import { resolveCamera } from '../../msgs/camera-topics.js';
import { fromPointCloud } from '../../msgs/clouds.js';
import {
  isCompressed,
  detectImageFormat,
  decompressColorMessage,
  decompressDepthMessage,
} from '../../msgs/compressed-images.js';
import { getOpticalFrameId, FrameAssembler } from '../../msgs/frames.js';
import { fromColorMessage, fromDepthMessage, fromLabelMessage } from '../../msgs/images.js';
import { CompressedImage, ImageMessage, PointCloud2 } from '../../msgs/standard.js';
import { isZstdImage } from '../../msgs/zstd-images.js';
import type { Source, SourceOptions } from '../source.js';
import { BagIndex, readImageMessage } from './bag-index.js';
import { BAG_TOPICS } from './names.js';
import { associateRgbdMessages, type RgbdMessagePair } from './frame-association.js';
import { resolveCameraOdometry, resolveCameraPoses, restoreOriginalFrame } from './poses.js';
import { createMessageReadError, readBagMessage, type Bag } from './reader.js';
import { filterStampErrors } from './stamp-filter.js';
import type { MessageLocation } from './storage.js';

const PROBED_FRAME_COUNT = 5;
const MAX_LISTED_TOPICS = 40;
const NO_CAMERA = 'no camera has both color and depth images';

/** Runs `operation`, and adds the message's file and offset to any `UserError` that it throws. */
async function withMessageContext<Result>(
  location: MessageLocation,
  operation: () => Result | Promise<Result>,
): Promise<Result> {
  try {
    return await operation();
  } catch (error) {
    throw isUserError(error) && !error.message.includes(location.file.describeLocation(location))
      ? createMessageReadError(location, error)
      : error;
  }
}

/**
 * Returns the first decodable pair among the first `PROBED_FRAME_COUNT`, from which image sizes and frame ids are
 * taken.
 */
async function readFirstValidPair(pairs: readonly RgbdMessagePair[], pairIndex = 0): Promise<ImagePair> {
  const { color, depth } = pairs[pairIndex];
  try {
    const images = {
      color: await withMessageContext(color, () => decompressColorMessage(readImageMessage(color))),
      depth: await withMessageContext(depth, () => decompressDepthMessage(readImageMessage(depth))),
    };
    await withMessageContext(color, () => fromColorMessage(images.color));
    await withMessageContext(depth, () => fromDepthMessage(images.depth));
    return images;
  } catch (error) {
    if (pairIndex + 1 === Math.min(pairs.length, PROBED_FRAME_COUNT)) throw error;
    return readFirstValidPair(pairs, pairIndex + 1);
  }
}

function getGroundTruth({ images, semfuseMessages }: BagIndex, stampsS: readonly number[]): Partial<Source> {
  const surface = semfuseMessages.get(BAG_TOPICS.truthSurface);
  const labelsByStamp = new Map(images.get(BAG_TOPICS.truthLabels)?.map(({ stampS, location }) => [stampS, location]));
  const labeledFrames = [...stampsS.keys()].filter((index) => labelsByStamp.has(stampsS[index]));
  const readLabels = (index: number) => {
    const location = labelsByStamp.get(stampsS[index])!;
    return withMessageContext(location, () => fromLabelMessage(readBagMessage(location, ImageMessage)));
  };
  return {
    stills: semfuseMessages.has(BAG_TOPICS.stills),
    readSurface:
      surface && (() => withMessageContext(surface, () => fromPointCloud(readBagMessage(surface, PointCloud2)))),
    ...(labeledFrames.length > 0 && { labelledFrames: labeledFrames, readLabels }),
  };
}

function formatTopicList({ topics }: Bag): string {
  const lines = topics.slice(0, MAX_LISTED_TOPICS).map(({ name, type, count }) => `\n  ${name} (${type}): ${count}`);
  if (topics.length > MAX_LISTED_TOPICS) lines.push(`\n  and ${topics.length - MAX_LISTED_TOPICS} more topics`);
  return topics.length > 0 ? `It contains these messages:${lines.join('')}` : 'It contains no topics.';
}

/** Creates a source for the RGB-D camera of an indexed bag. Closing the source closes the bag. */
export async function createBagSource(
  bag: Bag,
  bagIndex: BagIndex,
  options: SourceOptions,
  reporter: Reporter,
): Promise<Source> {
  if ((options.split ?? 'all') !== 'all') {
    throw new UserError("--split applies to NYUv2's files, not within a bag. Pass it to semfuse convert");
  }
  const topics = resolveCamera({ topics: bagIndex.listTopics(bag), transforms: bagIndex.transforms }, options.camera);
  if (!topics) throw new UserError(NO_CAMERA);
  const recorded = [topics.color, topics.depth].map(({ name }) => bagIndex.images.get(name)!);
  const [colors, depths] = recorded.map(filterStampErrors);
  if (depths.retained.length < recorded[1].length) {
    reporter.warn(
      `timestamps decrease on ${topics.depth.name}: skipped ${recorded[1].length - depths.retained.length} images with an outlier or repeated timestamp, and all poses of repeated times. To map a second pass too, play the bag to the mapper node`,
    );
  }
  if (depths.clockReset) {
    const { fromS, toS } = depths.clockReset;
    reporter.warn(
      `the clock of ${topics.depth.name} goes back from ${fromS.toFixed(3)} s to ${toS.toFixed(3)} s, so frames are used in timestamp order and not as recorded. To keep the recorded order, play the bag to the mapper node`,
    );
  }
  const pairs = associateRgbdMessages([colors.retained, depths.retained], topics, reporter);
  const firstPair = await readFirstValidPair(pairs);
  const [colorInfo, depthInfo] = (['color', 'depth'] as const).map((role) => {
    const { info } = topics[role];
    return info && !options.intrinsics
      ? bagIndex.cameraInfos.get(info)!.select(info, firstPair[role], reporter)
      : undefined;
  });
  const metadata = { topics, colorInfo, depthInfo, transforms: bagIndex.transforms, sdk: bagIndex.sdk };
  const { registration, calibration, depthUnitsPerM } = new FrameAssembler(reporter).calibrate(
    firstPair,
    metadata,
    options,
  );
  const { camera } = registration;
  reporter.info(
    `Topics:   ${topics.color.name}, ${topics.depth.name}${registration.needsReprojection ? ' (to be registered)' : ''}`,
  );

  const readDepthMessage = ({ depth }: RgbdMessagePair) =>
    withMessageContext(depth, async () => {
      const message = await decompressDepthMessage(readImageMessage(depth));
      if (message.width === firstPair.depth.width && message.height === firstPair.depth.height) return message;
      throw new UserError(`it is ${formatSize(message)}, and the first depth image is ${formatSize(firstPair.depth)}`);
    });
  const readDepth = async (pair: RgbdMessagePair) => {
    const message = await readDepthMessage(pair);
    return withMessageContext(pair.depth, () => registration.alignDepth(fromDepthMessage(message, depthUnitsPerM)));
  };

  const checkColorSize = <Image extends ImageSize>(image: Image): Image => {
    if (hasSameAspectRatio(image, firstPair.color)) return image;
    throw new UserError(`it is ${formatSize(image)}, and the first color image is ${formatSize(firstPair.color)}`);
  };

  // Compressed color that needs no undistortion is cropped and resized during decoding, as for data sets.
  const stored = readImageMessage(pairs[0].color);
  const cropRegion =
    isCompressed(stored) && !isZstdImage(stored) ? registration.getCropOnlyWindow(firstPair.color) : undefined;
  const isUncropped = cropRegion?.width === firstPair.color.width && cropRegion.height === firstPair.color.height;
  const resizeToDepth = (image: Sharp) =>
    (isUncropped ? image : image.extract(cropRegion!)).resize(camera.width, camera.height, {
      fit: 'fill',
      kernel: 'linear',
    });
  const format = cropRegion && isCompressed(stored) ? detectImageFormat(stored.data) : undefined;

  const stampsS = pairs.map(({ stampS }) => stampS);
  const opticalFrame = getOpticalFrameId(firstPair.color, firstPair.depth);
  return {
    kind: bag.kind,
    camera,
    stampsS,
    ...restoreOriginalFrame(
      bagIndex,
      resolveCameraPoses(bagIndex, opticalFrame, stampsS, reporter).filter(
        ({ stampS }) => !depths.isRepeatedTime(stampS),
      ),
    ),
    odometry: resolveCameraOdometry(bagIndex, opticalFrame, stampsS, reporter),
    ...getGroundTruth(bagIndex, stampsS),
    async readFrame(index) {
      const pair = pairs[index];
      const [color, depth] = await Promise.all([
        withMessageContext(pair.color, async () => {
          if (!cropRegion)
            return registration.alignColor(
              fromColorMessage(checkColorSize(await decompressColorMessage(readImageMessage(pair.color)))),
            );
          const { data } = readBagMessage(pair.color, CompressedImage);
          checkColorSize(await readImageSize(data));
          return decodeColorImage(data, resizeToDepth);
        }),
        readDepth(pair),
      ]);
      return { stampS: pair.stampS, camera, color, depth };
    },
    readEncoded:
      format &&
      (async (index) => {
        const { data: bytes } = readBagMessage(pairs[index].color, CompressedImage);
        return {
          color: { format, bytes, camera: isUncropped ? undefined : calibration.color },
          depth: await readDepth(pairs[index]),
        };
      }),
    close: () => bag.close(),
  };
}

export async function openBag(path: string, options: SourceOptions, reporter: Reporter): Promise<Source> {
  const { bag, bagIndex } = await BagIndex.fromPath(path, reporter);
  try {
    return await createBagSource(bag, bagIndex, options, reporter);
  } catch (error) {
    bag.close();
    if (!isUserError(error) || error.message.includes(path)) throw error;
    throw new UserError(`${path}: ${error.message}${error.message === NO_CAMERA ? `. ${formatTopicList(bag)}` : ''}`);
  }
}
