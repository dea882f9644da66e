import { UserError } from '../../core/runtime/errors.js';
import type { MappingSession } from '../../pipeline/session.js';
import type { Bus } from '../bus/bus.js';
import { mapperSettings, type MapperSettings } from '../settings.js';

/**
 * Declares the mapper's settings as ROS parameters. Mutable ones update `settings` in place, which is read for each
 * frame.
 */
export function declareMapperParameters(bus: Bus, settings: MapperSettings, session: MappingSession): void {
  const initialMaxDepthM = settings.maxDepth;
  bus.parameters.declareParameters(mapperSettings, settings, {
    every: (frameCount) => session.setLabelInterval(frameCount),
    maxDepth(maxDepthM) {
      if (maxDepthM > initialMaxDepthM)
        throw new UserError(`max_depth cannot exceed its startup value of ${initialMaxDepthM} m`);
      settings.maxDepth = maxDepthM;
    },
    depthScale: (unitsPerM) => (settings.depthScale = unitsPerM),
    maxGap: (gapS) => (settings.maxGap = gapS),
    tf: (tf) => (settings.tf = tf),
  });
}
