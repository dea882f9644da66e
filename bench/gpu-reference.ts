// node dist/bench/gpu-reference.js FILE. Writes the CPU reference results that `npm run pack-gpu` includes.
import { writeFileSync } from 'node:fs';
import { serialize } from 'node:v8';
import { openDevice } from '../compute/gpu/device.js';
import { ensureDriver } from '../compute/gpu/driver.js';
import { generateWorkloadInput, timeVoxelLabeling, timeMapping, type CpuReference } from './gpu-workloads.js';

await ensureDriver('cpu', console.error);
const device = await openDevice('cpu');
const { frames, segmentWithGroundTruth, voxels } = await generateWorkloadInput(device);
const { trajectory, cloud } = await timeMapping(device, frames, segmentWithGroundTruth);
const { classes } = await timeVoxelLabeling(voxels, { device: 'cpu' }, 1);
const reference: CpuReference = { trajectory, cloud, voxels, voxelClasses: classes };
writeFileSync(process.argv[2], serialize(reference));
process.exit(0);
