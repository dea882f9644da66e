// Per-frame cost of the mapper alone: wall time by stage, and device traffic, whose counts are device-independent.
import { openSource } from '../bags/open.js';
import { awaitDevice, CommandBatch } from '../compute/gpu/batch.js';
import { openDevice, type DeviceCounters } from '../compute/gpu/device.js';
import type { Frame } from '../core/geometry/frame.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { SurfelMapper } from '../mapping/mapper.js';
import { ImagePyramid } from '../mapping/pyramid/pyramid.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import type { Suite } from './context.js';

const MAX_DEPTH_M = 5;

export const benchmarkFrame: Suite = async (context) => {
  const source = await openSource(context.getDataPath('rgbd_dataset_freiburg1_xyz'), {}, SILENT_REPORTER);
  const frames: Frame[] = [];
  for (const index of source.stampsS.keys()) frames.push(await source.readFrame(index));
  const device = await openDevice();

  const pyramid = new ImagePyramid(device, MAX_DEPTH_M);
  const pyramidTimesMs = [];
  for (const frame of frames) {
    const [startMs, batch] = [performance.now(), new CommandBatch(device)];
    pyramid.build(batch, frame);
    batch.submit();
    await awaitDevice(device, device.root.device.queue.onSubmittedWorkDone());
    pyramidTimesMs.push(performance.now() - startMs);
  }

  const options = { poses: 'track', maxDepthM: MAX_DEPTH_M, labelSet: LABEL_SETS.nyu40, lockstep: true } as const;
  const mapper = new SurfelMapper(device, options);
  await mapper.processFrame(frames[0]);
  const costs: (DeviceCounters & { wallMs: number })[] = [];
  for (const frame of frames.slice(1)) {
    const [startMs, traffic] = [performance.now(), { ...device.traffic }];
    await mapper.processFrame(frame);
    for (const key of Object.keys(traffic) as (keyof DeviceCounters)[])
      traffic[key] = device.traffic[key] - traffic[key];
    costs.push({ ...traffic, wallMs: performance.now() - startMs });
  }
  await mapper.close();

  const computeMean = (getValue: (cost: (typeof costs)[0]) => number) =>
    costs.reduce((sum, cost) => sum + getValue(cost), 0) / costs.length;
  const minDispatchCount = Math.min(...costs.map(({ dispatches }) => dispatches));
  const getMedianMs = (isFused: boolean) =>
    computeMedian(
      costs.filter(({ dispatches }) => dispatches > minDispatchCount === isFused).map(({ wallMs }) => wallMs),
    );
  return [
    { name: 'Mapper only, mean', value: computeMean((cost) => cost.wallMs), unit: 'ms/frame' },
    { name: 'Upload and image pyramid', value: computeMedian(pyramidTimesMs), unit: 'ms' },
    { name: 'Tracking', value: getMedianMs(false) - computeMedian(pyramidTimesMs), unit: 'ms' },
    { name: 'Fusion, per fused frame', value: getMedianMs(true) - getMedianMs(false), unit: 'ms' },
    {
      name: 'Device waits, median',
      value: computeMedian(costs.map(({ waits }) => waits)),
      unit: 'per frame',
      atMost: 1,
    },
    { name: 'Device waits, mean', value: computeMean((cost) => cost.waits), unit: 'per frame' },
    { name: 'Submissions, mean', value: computeMean((cost) => cost.submissions), unit: 'per frame' },
    { name: 'Dispatches, mean', value: computeMean((cost) => cost.dispatches), unit: 'per frame' },
    { name: 'Uploaded', value: computeMean((cost) => cost.uploadedBytes) / 1000, unit: 'kB/frame' },
    { name: 'Downloaded', value: computeMean((cost) => cost.downloadedBytes) / 1000, unit: 'kB/frame' },
  ];
};
