import { UserError } from '../../core/runtime/errors.js';
import type { ColorImage, DepthImage, Image } from '../../core/geometry/frame.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { ReconstructedScene } from '../../core/geometry/scene.js';
import type { PixelClassifier } from '../../networks/segmenter/classifier.js';
import type { SegmentationNetwork } from '../../networks/segmenter/network.js';
import {
  createPixelClassifier,
  describeModel,
  openSegmentationNetwork,
} from '../../networks/segmenter/open-network.js';
import type { SceneLabels } from '../scene-labels.js';
import { getThreadCount, type MethodSettings } from '../settings.js';
import { refineLabels } from './refine.js';

/** Multiplier for a trained model's input pixel count. A value of 4 is only slightly more accurate, at 3x the cost. */
const PIXEL_COUNT_SCALE = 2;

export function flipHorizontally<Pixels extends Uint8Array | Uint32Array | Float32Array>({
  width,
  height,
  data,
}: Image<Pixels>) {
  const channels = data.length / (width * height);
  // `Buffer.prototype.slice` would return a view instead of a copy.
  const flipped = data.map(() => 0) as Pixels;
  for (let rowStart = 0; rowStart < height * width; rowStart += width) {
    for (let x = 0; x < width; x++) {
      const [sourceOffset, targetOffset] = [channels * (rowStart + x), channels * (rowStart + width - 1 - x)];
      for (let channel = 0; channel < channels; channel++)
        flipped[targetOffset + channel] = data[sourceOffset + channel];
    }
  }
  return { width, height, data: flipped };
}

async function openModel(
  settings: MethodSettings,
  reporter: Reporter,
): Promise<{ network: SegmentationNetwork; classifier: PixelClassifier }> {
  if (settings.weights !== undefined) {
    throw new UserError(
      "refine takes no --weights. Pass the --method that the weights belong to, or select refine's network with --model.",
    );
  }
  if (settings.model === 'none')
    throw new UserError('refine segments the images with a network, so --model cannot be none');
  const network = await openSegmentationNetwork({ ...settings, threads: getThreadCount(settings) }, reporter);
  // Only a NYU40 model inherits the scene's label set; any other model would lose classes in the conversion.
  const inherited = network.labelSet.name === 'nyu40' ? settings.sceneClasses : undefined;
  return { network, classifier: await createPixelClassifier(network, settings.classes ?? inherited) };
}

/** Opens and closes the model, which downloads any uncached files and validates them. */
export async function validateRefineModel(settings: MethodSettings, reporter: Reporter): Promise<void> {
  await (await openModel(settings, reporter)).network.close();
}

/** Labels `scene` by multi-view voting, with two predictions per view: at a higher resolution, and mirrored. */
export async function labelWithRefine(
  scene: ReconstructedScene,
  settings: MethodSettings,
  reporter: Reporter,
): Promise<SceneLabels> {
  if (scene.views.length === 0) {
    throw new UserError(
      'refine needs posed images, and the input has none. Pass a run directory, a map or a ScanNet scan with ' +
        'frames. Only --method minkunet labels a cloud without images.',
    );
  }
  const { network, classifier } = await openModel(settings, reporter);
  reporter.info(describeModel(network, classifier));
  reporter.info(`Network:  ${network.description}`);

  const predict = async (color: ColorImage, depth: DepthImage) => [
    await classifier.classify(await network.computeScores(color, depth, PIXEL_COUNT_SCALE)),
    flipHorizontally(
      await classifier.classify(await network.computeScores(flipHorizontally(color), flipHorizontally(depth))),
    ),
  ];
  try {
    return await refineLabels(scene, { labelSet: classifier.labelSet, predict }, reporter, settings.voxelSize);
  } finally {
    await Promise.all([network.close(), classifier.close()]);
  }
}
