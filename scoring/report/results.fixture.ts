// A benchmark of external results on a planar slab, with analytically known scores.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../testing/support.js';

export const [FLOOR, CHAIR, TABLE] = [2, 5, 7];
const POINTS_PER_SIDE = 60;

/** Returns 60 x 60 points 2 cm apart: a third each of floor, chair and table, mapped through `relabel`. */
export function formatSlabPly({ relabel = (label) => label, heightM = 0 } = {}) {
  const lines = Array.from({ length: POINTS_PER_SIDE * POINTS_PER_SIDE }, (_, index) => {
    const [column, row] = [index % POINTS_PER_SIDE, Math.floor(index / POINTS_PER_SIDE)];
    return `${0.02 * column} ${0.02 * row} ${heightM} ${relabel([FLOOR, CHAIR, TABLE][Math.floor(column / 20)])}`;
  });
  const fields = ['float x', 'float y', 'float z', 'ushort label'].map((field) => `property ${field}`);
  return ['ply', 'format ascii 1.0', `element vertex ${lines.length}`, ...fields, 'end_header', ...lines, ''].join(
    '\n',
  );
}

export const formatCircleTrajectory = (radiusM) =>
  Array.from({ length: 40 }, (_, index) => {
    const angle = (2 * Math.PI * index) / 40;
    return `${index / 10} ${radiusM * Math.cos(angle)} ${radiusM * Math.sin(angle)} 0 0 0 0 1\n`;
  }).join('');

export const SPECIAL_CHARACTER_NAME = '=1+1 a_b <img src=x> & 50% #1 | $x$ {y} \\z </script>';

export const CONFIG = `name: '${SPECIAL_CHARACTER_NAME}'
scenes:
  - path: truth/{scene}.ply
    list: [a, b_2]
    true_poses: truth/poses.txt
methods:
  - name: '${SPECIAL_CHARACTER_NAME}'
    method: results
    path: labeller/{scene}.ply
  - name: '[mapper]'
    method: results
    path: mapper/{scene}.ply
    trajectory: mapper/poses.txt
`;

/**
 * The first method has correct labels, is 4 cm above the ground truth, and has 20 % outliers. The second is 1 cm above
 * it, and labels tables as chairs.
 */
export function writeBenchmark(config = CONFIG) {
  const directory = createTempDirectory();
  const clouds = {
    truth: formatSlabPly(),
    labeller: formatSlabPly({ heightM: 0.04 }).replace('vertex 3600', 'vertex 4500') + '0.5 0.5 0.3 2\n'.repeat(900),
    mapper: formatSlabPly({ heightM: 0.01, relabel: (label) => (label === TABLE ? CHAIR : label) }),
  };
  for (const [name, ply] of Object.entries(clouds)) {
    mkdirSync(join(directory, name));
    for (const scene of ['a', 'b_2']) writeFileSync(join(directory, name, `${scene}.ply`), ply);
    writeFileSync(join(directory, name, 'poses.txt'), formatCircleTrajectory(name === 'truth' ? 1 : 1.03));
  }
  writeFileSync(join(directory, 'config.yaml'), config);
  return { directory, config: join(directory, 'config.yaml'), outputDirectory: join(directory, 'out') };
}
