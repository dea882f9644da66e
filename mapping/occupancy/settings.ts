import { z } from 'zod';
import { toClassNameKey } from '../../core/labels/class-names.js';
import { UserError } from '../../core/runtime/errors.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { createNumberSchema, defineSetting } from '../../core/runtime/settings.js';

export const LETHAL_COST = 100;
const COST_PATTERN = /^([^=]+)=\s*(100|\d?\d)$/;

/** Splits a comma-separated list into trimmed, non-empty entries. */
export const splitCommaList = (text: string) =>
  text
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);

export const gridSettings = z.object({
  gridCell: defineSetting(
    createNumberSchema().min(0.02).max(1).default(0.05),
    'METERS',
    "the occupancy grid's cell size",
  ),
  stepHeight: defineSetting(
    createNumberSchema().min(0.01).max(1).default(0.1),
    'METERS',
    'surfaces below this height count as floor',
  ),
  robotHeight: defineSetting(
    createNumberSchema().min(0.05).max(10).default(1.8),
    'METERS',
    'surfaces above this height are not obstacles',
  ),
  floorZ: defineSetting(
    createNumberSchema().optional(),
    'METERS',
    'the floor height in the map frame; estimated by default',
  ),
  costs: defineSetting(
    z
      .string()
      .refine(
        (text) => splitCommaList(text).every((entry) => COST_PATTERN.test(entry)),
        'expected CLASS=COST,... from 0 to 100',
      )
      .default(''),
    'CLASS=COST,...',
    "grid cost per class, from 0 (free) to 100 (lethal), such as 'floor mat=40,curtain=70'",
  ),
});
export type GridSettings = z.output<typeof gridSettings>;

/**
 * Resolves a class name (case-insensitive, with spaces or underscores) or numeric id. Throws a `UserError` if unknown.
 */
export function resolveClassId(nameOrId: string, { name: setName, classes }: LabelSet): number {
  const found =
    classes.find(({ name }) => toClassNameKey(name) === toClassNameKey(nameOrId)) ??
    classes.find(({ id }) => String(id) === nameOrId.trim());
  if (found) return found.id;
  const names = classes.map(({ name }) => name).join(', ');
  throw new UserError(`${setName} has no class ${JSON.stringify(nameOrId.trim())}; it has: ${names}`);
}

/** Parses a `CLASS=COST,...` list into a sparse array indexed by class id. */
export function parseClassCosts(costs: string, labelSet: LabelSet): (number | undefined)[] {
  const table: number[] = [];
  for (const [nameOrId, cost] of splitCommaList(costs).map((entry) => entry.split('=')))
    table[resolveClassId(nameOrId, labelSet)] = Number(cost);
  return table;
}
