import type { Frame } from '../../core/geometry/frame.js';
import { DESCRIPTOR_WORDS, extractFeatures, computeHammingDistance, type FrameFeatures } from './features.js';
import { estimatePoseRansac, MAX_MATCH_BITS, type FeaturePoseEstimate } from './matching.js';

/**
 * Number of hash tables, each keyed by 16 descriptor bits. Descriptors of the same keypoint nearly always collide in
 * one.
 */
const TABLE_COUNT = 8;
/** Only the newest entries of a bucket are searched, which bounds query time for any map size. */
const MAX_BUCKET_DEPTH = 48;
const MAX_CANDIDATES = 3;
const MIN_VOTES = 4;
const FEATURE_BITS = 9;

export interface KeyframeMatch extends FeaturePoseEstimate {
  readonly keyframe: number;
}

const getBucketIndex = (descriptors: Int32Array, feature: number, table: number): number =>
  (table << 16) | (descriptors[DESCRIPTOR_WORDS * feature + table] & 0xffff);

/** Retrieves visually similar keyframes by multi-index hashing of descriptors, without a vocabulary or a network. */
export class KeyframeDatabase {
  readonly #features: FrameFeatures[] = [];
  /** Per-bucket linked lists. An entry is 1 + (keyframe id << FEATURE_BITS | feature index); 0 ends the list. */
  readonly #heads = new Int32Array(TABLE_COUNT << 16);
  readonly #next: Int32Array[] = [];

  /**
   * Returns matches outside `excludedIds` by decreasing inlier count. If `id` is set, then inserts `frame` as that
   * keyframe.
   */
  query(frame: Frame, excludedIds: ReadonlySet<number>, id?: number): KeyframeMatch[] {
    const features = extractFeatures(frame);
    const found = this.#rankKeyframes(features, excludedIds).flatMap((keyframe) => {
      const estimate = estimatePoseRansac(this.#features[keyframe], features);
      return estimate ? { ...estimate, keyframe } : [];
    });
    if (id !== undefined) this.#insertFeatures(id, features);
    return found.sort((a, b) => b.inlierCount - a.inlierCount);
  }

  add(id: number, frame: Frame): void {
    this.#insertFeatures(id, extractFeatures(frame));
  }

  estimateRelativePose(reference: Frame, frame: Frame): FeaturePoseEstimate | undefined {
    return estimatePoseRansac(extractFeatures(reference), extractFeatures(frame));
  }

  clear(): void {
    this.#features.length = this.#next.length = 0;
    this.#heads.fill(0);
  }

  #insertFeatures(id: number, features: FrameFeatures): void {
    this.#features[id] = features;
    const next = (this.#next[id] = new Int32Array((TABLE_COUNT * features.pointsM.length) / 3));
    for (let feature = 0; TABLE_COUNT * feature < next.length; feature++) {
      for (let table = 0; table < TABLE_COUNT; table++) {
        const bucket = getBucketIndex(features.descriptors, feature, table);
        next[TABLE_COUNT * feature + table] = this.#heads[bucket];
        this.#heads[bucket] = 1 + ((id << FEATURE_BITS) | feature);
      }
    }
  }

  /** Ranks keyframes by votes. Each descriptor votes for the keyframe that contains its nearest neighbor. */
  #rankKeyframes({ descriptors }: FrameFeatures, excludedIds: ReadonlySet<number>): number[] {
    const votes = new Map<number, number>();
    for (let feature = 0; DESCRIPTOR_WORDS * feature < descriptors.length; feature++) {
      let [bestBits, best] = [0.75 * MAX_MATCH_BITS, -1];
      for (let table = 0; table < TABLE_COUNT; table++) {
        let entry = this.#heads[getBucketIndex(descriptors, feature, table)];
        for (let depth = 0; entry > 0 && depth < MAX_BUCKET_DEPTH; depth++) {
          const id = (entry - 1) >> FEATURE_BITS;
          const other = entry - 1 - (id << FEATURE_BITS);
          const bits = computeHammingDistance(descriptors, feature, this.#features[id].descriptors, other);
          if (bits < bestBits && !excludedIds.has(id)) [bestBits, best] = [bits, id];
          entry = this.#next[id][TABLE_COUNT * other + table];
        }
      }
      if (best >= 0) votes.set(best, (votes.get(best) ?? 0) + 1);
    }
    const ranked = [...votes].filter(([, count]) => count >= MIN_VOTES).sort((a, b) => b[1] - a[1]);
    return ranked.slice(0, MAX_CANDIDATES).map(([id]) => id);
  }
}
