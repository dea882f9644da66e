// Selects the instance masks that an estimate is scored with.
import { allocateCloud } from '../../core/geometry/cloud.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { findInstances, assignInstanceIdsToPoints } from '../../mapping/objects/instances.js';
import type { SceneInput } from './scene-input.js';
import type { ParsedScoreOptions } from './request.js';

/**
 * Adds to a semfuse map the instances that `semfuse export` extracts from it. `estimate` must still be in its z-up map
 * frame. An estimate that is returned without masks is clustered by label when it is scored.
 */
export function attachInstanceMasks(
  estimate: SceneInput,
  { objects, protocol }: Pick<ParsedScoreOptions<'instances'>, 'objects' | 'protocol'>,
): SceneInput {
  if (objects === 'clusters') return { ...estimate, masks: undefined, instances: undefined };
  const { isSemfuseMap, positionsM, labels, instances, labelSet = 'nyu40' } = estimate;
  if (!isSemfuseMap || !positionsM || !labels || instances || (!objects && protocol === 'segtester')) return estimate;
  const defaults = allocateCloud(labels.length);
  const { normals = defaults.normals, confidences = defaults.confidences.fill(1) } = estimate;
  const cloud = { ...defaults, positionsM, labels, normals, confidences };
  const partition = findInstances(cloud, LABEL_SETS[labelSet]);
  const masks = partition.instances.map(({ label, confidence }) => ({ label, confidence, points: [] as number[] }));
  assignInstanceIdsToPoints(cloud, partition).forEach(
    (instanceId, point) => instanceId > 0 && masks[instanceId - 1].points.push(point),
  );
  return { ...estimate, masks };
}
