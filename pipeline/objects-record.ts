// The objects file that `semfuse export` writes. Its keys are public (docs/navigation.md): never rename them.
import type { LabelSet } from '../core/labels/labels.js';
import type { MapObject } from '../mapping/objects/instance-tracker.js';

const FORMAT_VERSION = 1;

interface ObjectsRecord {
  version: number;
  labelSet: string;
  objects: {
    id: number;
    class: string;
    label: number;
    confidence: number;
    centerM: number[];
    sizeM: number[];
    yawRad: number;
  }[];
}

export const roundToThousandths = (value: number): number => Number(value.toFixed(3));

export function serializeObjectList(objects: readonly MapObject[], labelSet: LabelSet): ObjectsRecord {
  return {
    version: FORMAT_VERSION,
    labelSet: labelSet.name,
    objects: objects.map((object) => ({
      id: object.id,
      class: labelSet.classes.find((labelClass) => labelClass.id === object.label)!.name,
      label: object.label,
      confidence: roundToThousandths(object.confidence),
      centerM: object.box.centerM.map(roundToThousandths),
      sizeM: object.box.sizeM.map(roundToThousandths),
      yawRad: roundToThousandths(object.box.yawRad),
    })),
  };
}
