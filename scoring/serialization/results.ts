// A benchmark's results.json. The keys and their order are public, so each field is copied by name.
import type { BenchmarkResults, MethodSummary } from '../benchmark/results.js';
import {
  serializeInstanceScores,
  serializeLabelScores,
  serializeSurfaceScores,
  serializeTrajectoryScores,
} from './scores.js';

const FORMAT_VERSION = 1;

const serializeSceneSummary = (summary: MethodSummary['scenes'][number]) => ({
  scene: summary.scene,
  error: summary.error,
  accuracy: summary.accuracy,
  miou: summary.miou,
  ap50: summary.ap50,
  imageAccuracy: summary.imageAccuracy,
  imageMiou: summary.imageMiou,
  surfaceMeanM: summary.surfaceMeanM,
  fscore: summary.fscore,
  ateRmseM: summary.ateRmseM,
  trajectoryCoverage: summary.trajectoryCoverage,
  frames: summary.frames,
  seconds: summary.seconds,
  peakMemoryMb: summary.peakMemoryMb,
  machine: summary.machine,
});

const serializeRow = (row: MethodSummary) => ({
  name: row.name,
  method: row.method,
  settings: row.settings,
  input: row.input,
  untrained: row.untrained,
  failed: row.failed.map((failure) => ({ scene: failure.scene, error: failure.error })),
  labels: row.labels && { ...serializeLabelScores(row.labels), scenes: row.labels.scenes },
  instances: row.instances && { ...serializeInstanceScores(row.instances), scenes: row.instances.scenes },
  images: row.images && { ...serializeLabelScores(row.images), scenes: row.images.scenes },
  surface: row.surface && { ...serializeSurfaceScores(row.surface), scenes: row.surface.scenes },
  trajectory: row.trajectory && { ...serializeTrajectoryScores(row.trajectory), scenes: row.trajectory.scenes },
  cost: row.cost && {
    framesPerS: row.cost.framesPerS,
    secondsPerScene: row.cost.secondsPerScene,
    peakMemoryMb: row.cost.peakMemoryMb,
    machines: row.cost.machines,
    scenes: row.cost.scenes,
  },
  scenes: row.scenes.map(serializeSceneSummary),
});

export const serializeResults = (results: BenchmarkResults) => ({
  version: FORMAT_VERSION,
  name: results.name,
  description: results.description,
  classes: results.classes,
  protocol: results.protocol,
  scenes: results.scenes,
  rows: results.rows.map(serializeRow),
});
