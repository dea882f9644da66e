import type { Pose } from '../../core/geometry/pose.js';
import type { KeyframeImages } from '../pose-graph/keyframe-images.js';
import type { Keyframe } from '../pose-graph/pose-graph.js';

/** A keyframe that has moved or, with `images`, is new. */
export interface KeyframeUpdate {
  readonly id: number;
  readonly mapFromCamera: Pose;
  readonly images?: Pick<KeyframeImages, 'camera' | 'depthPng'>;
}

/** Synchronizes a worker's copy of the keyframes, whose depth rays clear the occupancy grid. */
export class KeyframeDeltaReader {
  /** The `mapFromCamera` of each keyframe when it was last read. */
  readonly #readPoses = new WeakMap<Keyframe, Pose>();

  hasRead(keyframe: Keyframe): boolean {
    return this.#readPoses.has(keyframe);
  }

  /** Returns all moved keyframes, and at most `maxNewCount` new ones. */
  async readUpdates(keyframes: readonly Keyframe[], maxNewCount: number): Promise<KeyframeUpdate[]> {
    const updates: KeyframeUpdate[] = [];
    for (const keyframe of keyframes) {
      const [{ id, mapFromCamera }, readPose] = [keyframe, this.#readPoses.get(keyframe)];
      if (readPose === mapFromCamera || (!readPose && maxNewCount-- <= 0)) continue;
      const images = readPose ? undefined : await keyframe.images;
      // Copied, because posting a view to a worker clones its whole buffer.
      const depth = images && { camera: images.camera, depthPng: new Uint8Array(images.depthPng) };
      updates.push({ id, mapFromCamera, images: depth });
      this.#readPoses.set(keyframe, mapFromCamera);
    }
    return updates;
  }
}
