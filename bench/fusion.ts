import { openSource } from '../bags/open.js';
import { openSimulation } from '../bags/simulator/simulation.js';
import type { Source } from '../bags/source.js';
import { openDevice } from '../compute/gpu/device.js';
import type { MapCloud } from '../core/geometry/cloud.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { FUSION_STAGES } from '../mapping/labels/label-fuser.js';
import { RunScorer } from '../scoring/evaluation/run-scorer.js';
import { computeAccuracyInBoxes } from './map-metrics.js';
import type { Measurement, Suite } from './context.js';
import { mapViews, SIMULATION_STRIDE, readSegmentedViews } from './replay.js';

/** Approximate number of camera frames between two frames of the sample scan. Equal to the default `--every`. */
const FRAMES_PER_VIEW = 10;

type CloudScorer = (cloud: MapCloud) => Promise<Record<string, number>>;

async function createSurfaceScorer(source: Source): Promise<CloudScorer> {
  const scorer = new RunScorer();
  scorer.setGroundTruthSurface(await source.readSurface!());
  return (cloud) => {
    const { accuracy, miou } = scorer.scoreLabels(cloud, 'scannet20')!;
    return Promise.resolve({ accuracy, mIoU: miou });
  };
}

/** Ablation of the label fusion stages on identical segmentations, and the CPU time of the CRF. */
export const benchmarkFusion: Suite = async (context) => {
  const device = await openDevice();
  const measurements: Measurement[] = [];
  /** Scores each fusion stage, and returns the CRF's CPU time per segmented frame, in milliseconds. */
  async function runAblation(scene: string, source: Source, stride: number, scoreCloud: CloudScorer): Promise<number> {
    const views = await readSegmentedViews(source, stride, 'network');
    source.close();
    const cpuTimesMs: number[] = [];
    for (const stage of FUSION_STAGES) {
      const { cloud, cpuMs } = await mapViews(device, views, stage);
      cpuTimesMs.push(cpuMs);
      for (const [metric, value] of Object.entries(await scoreCloud(cloud)))
        measurements.push({ name: `${scene}, ${stage}: ${metric}`, value: 100 * value, unit: '%' });
    }
    return (cpuTimesMs.at(-1)! - cpuTimesMs.at(-2)!) / views.length;
  }

  const scanDirectory = context.getDataPath('scannet/scene0378_00');
  const scoreInBoxes: CloudScorer = async (cloud) => ({ accuracy: await computeAccuracyInBoxes(scanDirectory, cloud) });
  const crfMs = await runAblation(
    'scene0378_00',
    await openSource(scanDirectory, {}, SILENT_REPORTER),
    1,
    scoreInBoxes,
  );
  measurements.push({
    name: 'scene0378_00: CRF CPU time per frame, all threads',
    value: crfMs / FRAMES_PER_VIEW,
    unit: 'ms',
    atMost: 1,
  });
  const simulation = await openSimulation(device, {
    mesh: context.getDataPath('scannet/scene0000_00'),
    size: [320, 240],
  });
  await runAblation('Simulated scene0000_00', simulation, SIMULATION_STRIDE, await createSurfaceScorer(simulation));
  return measurements;
};
