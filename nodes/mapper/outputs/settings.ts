import { z } from 'zod';
import { defineSetting } from '../../../core/runtime/settings.js';
import { gridSettings } from '../../../mapping/occupancy/settings.js';

/** Settings of the map topics, all mutable at runtime. */
export const outputSettings = gridSettings.extend({
  mapColors: defineSetting(
    z.enum(['labels', 'camera']).default('labels'),
    'labels|camera',
    'color source for the displayed map; unlabeled points keep the camera color',
  ),
});
export type OutputSettings = z.output<typeof outputSettings>;
