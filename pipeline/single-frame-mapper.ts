import type { MapCloud } from '../core/geometry/cloud.js';
import type { Frame } from '../core/geometry/frame.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { TrackedCameraPose } from '../mapping/mapper.js';
import type { ComputeBackends } from './backends.js';
import { MappingSession } from './session.js';
import { sessionSettings } from './settings.js';
import type { MappingStatistics } from './statistics.js';

/** Builds a separate labeled map from each frame, reusing one `MappingSession`. */
export class SingleFrameMapper {
  #surfelCount = 0;
  #keyframeCount = 0;

  static async open(backends: ComputeBackends, maxDepthM: number, reporter: Reporter): Promise<SingleFrameMapper> {
    const settings = sessionSettings.parse({ maxDepth: maxDepthM, every: 1, lossless: true });
    return new SingleFrameMapper(await MappingSession.open(backends, { ...settings, maxMemory: Infinity }, reporter));
  }

  private constructor(readonly session: MappingSession) {}

  /**
   * Replaces the session's map with a map of `frame`. If too few depth pixels are valid, the pose is undefined and the
   * cloud is empty.
   */
  async mapFrame(frame: Frame): Promise<{ pose: TrackedCameraPose | undefined; cloud: MapCloud }> {
    const { session } = this;
    await session.replaceMap();
    const pose = await session.measureMappingTime(async () => {
      const pose = await session.processFrame({ frame });
      await session.flush();
      return pose;
    });
    const { surfelCount, keyframeCount } = session.getStatistics();
    this.#surfelCount += surfelCount;
    this.#keyframeCount += keyframeCount;
    return { pose, cloud: await session.mapper.readCloud() };
  }

  /** The surfel and keyframe counts are sums over all frames. */
  getStatistics(): MappingStatistics {
    return {
      ...this.session.getStatistics(),
      surfelCount: this.#surfelCount,
      keyframeCount: this.#keyframeCount,
      mapBytes: 0,
    };
  }
}
