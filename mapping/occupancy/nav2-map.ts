import { stringify } from 'yaml';
import { UNKNOWN_COST, type OccupancyGridMap } from './grid.js';
import { LETHAL_COST } from './settings.js';

const TRINARY_GRAY_LEVELS = { [UNKNOWN_COST]: 205, 0: 254, [LETHAL_COST]: 0 } as Partial<Record<number, number>>;

/**
 * Formats the YAML and PGM files for Nav2's map server. Uses `raw` mode if the grid has costs that `trinary` cannot
 * encode.
 */
export function formatNav2Map({ cellM, originM, width, height, costs }: OccupancyGridMap, imageName: string) {
  const isTrinary = costs.every((cost) => cost in TRINARY_GRAY_LEVELS);
  const pixels = isTrinary ? Uint8Array.from(costs, (cost) => TRINARY_GRAY_LEVELS[cost]!) : Uint8Array.from(costs);
  const rows = Array.from({ length: height }, (_, y) => pixels.subarray(y * width, (y + 1) * width)).reverse();
  const description = {
    image: imageName,
    mode: isTrinary ? 'trinary' : 'raw',
    resolution: cellM,
    origin: [...originM.map((m) => Number(m.toFixed(6))), 0],
    negate: 0,
    occupied_thresh: 0.65,
    free_thresh: 0.196,
  };
  return { yaml: stringify(description), pgm: Buffer.concat([Buffer.from(`P5\n${width} ${height}\n255\n`), ...rows]) };
}
