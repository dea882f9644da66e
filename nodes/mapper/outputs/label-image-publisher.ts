import type { ColorImage } from '../../../core/geometry/frame.js';
import { toSharpImage } from '../../../core/io/images.js';
import { overlayLabels } from '../../../core/labels/label-overlay.js';
import { CANDIDATES_PER_PIXEL, getArgmaxLabels, type Segmentation } from '../../../core/labels/segmentation.js';
import { toColorMessage } from '../../../msgs/images.js';
import type { Header, ImageMessage } from '../../../msgs/standard.js';
import type { Bus } from '../../bus/bus.js';
import { TOPICS } from '../../topics.js';

/**
 * Returns a mono image of each pixel's top candidate, right-shifted by `shift` bits. It is resampled to the color
 * image's size so that the color camera info applies.
 */
function toMonoMessage(
  header: Header,
  { width, height }: ColorImage,
  segmentation: Segmentation,
  shift: number,
  bits: 8 | 16,
): ImageMessage {
  const values = new (bits === 8 ? Uint8Array : Uint16Array)(width * height);
  for (let y = 0, index = 0; y < height; y++) {
    const row = Math.floor(((y + 0.5) * segmentation.height) / height) * segmentation.width;
    for (let x = 0; x < width; x++)
      values[index++] =
        segmentation.data[CANDIDATES_PER_PIXEL * (row + Math.floor(((x + 0.5) * segmentation.width) / width))] >>>
        shift;
  }
  const data = new Uint8Array(values.buffer);
  return { header, height, width, encoding: `mono${bits}`, is_bigendian: 0, step: (width * bits) / 8, data };
}

/** Publishes each segmentation as a color overlay, a class ID image and a confidence image. */
export class LabelImagePublisher {
  readonly #palette: Uint8Array;
  readonly #publishers;
  /** The latest segmentation's lazy overlay renderer, and the topics on which its overlay is not yet published. */
  #latest: { header: Header; renderOverlay: () => ColorImage; pendingTopics: Set<'overlay' | 'jpeg'> } | undefined;
  #isEncoding = false;

  constructor(bus: Bus, palette: Uint8Array) {
    this.#palette = palette;
    this.#publishers = {
      overlay: bus.advertise(TOPICS.labelImage),
      jpeg: bus.advertise(TOPICS.labelImageJpeg),
      ids: bus.advertise(TOPICS.labelIds),
      confidence: bus.advertise(TOPICS.labelConfidence),
    };
  }

  publish(header: Header, color: ColorImage, segmentation: Segmentation): void {
    const { ids, confidence } = this.#publishers;
    let overlayImage: ColorImage | undefined;
    const renderOverlay = () => (overlayImage ??= overlayLabels(color, getArgmaxLabels(segmentation), this.#palette));
    this.#latest = { header, renderOverlay, pendingTopics: new Set(['overlay', 'jpeg']) };
    this.publishOverlay();
    const idBits = this.#palette.length > 3 * 256 ? 16 : 8;
    if (ids.getSubscriberCount() > 0) ids.publish(toMonoMessage(header, color, segmentation, 16, idBits));
    if (confidence.getSubscriberCount() > 0) confidence.publish(toMonoMessage(header, color, segmentation, 8, 8));
  }

  /** Publishes the latest overlay on each subscribed topic on which it is not yet published. */
  publishOverlay(): void {
    if (!this.#latest) return;
    const { overlay, jpeg } = this.#publishers;
    const { header, renderOverlay, pendingTopics } = this.#latest;
    if (overlay.getSubscriberCount() > 0 && pendingTopics.delete('overlay'))
      overlay.publish(toColorMessage(header, renderOverlay()));
    if (this.#isEncoding || jpeg.getSubscriberCount() === 0 || !pendingTopics.delete('jpeg')) return;
    this.#isEncoding = true;
    void toSharpImage(renderOverlay())
      .jpeg()
      .toBuffer()
      .then((data) => jpeg.publish({ header, format: 'rgb8; jpeg compressed bgr8', data }))
      .finally(() => (this.#isEncoding = false));
  }
}
