// The `--json` output of the commands that store no summary file. The keys are public: never rename them.
import type { SimulatedEvent } from '../bags/simulator/timeline.js';
import type { LabelSet } from '../core/labels/labels.js';
import { serializeCamera, type CameraRecord } from '../core/io/stored-types.js';
import type { ValidationRecord } from '../networks/segmenter/model-record.js';
import type { CheckResult } from '../nodes/environment-checks.js';
import type { ExportResult } from '../pipeline/export.js';
import type { TrainingResult } from '../pipeline/model-training.js';
import type { SegmentationResult } from '../pipeline/segment-images.js';
import type { SourceInspection, SourceSummary } from '../pipeline/source-inspection.js';

interface UnmappableSourceRecord {
  kind: string;
  frames: number;
  missing: readonly string[];
}

interface SourceRecord extends UnmappableSourceRecord {
  stills: boolean;
  durationS: number;
  camera: CameraRecord;
  medianDepthM: number | null;
  posedFrames: number;
  labelledFrames: number;
  surfacePoints: number;
}

function serializeSourceSummary(summary: SourceSummary): SourceRecord {
  return {
    kind: summary.kind,
    frames: summary.frameCount,
    stills: summary.hasSingleFrames,
    durationS: summary.durationS,
    camera: serializeCamera(summary.camera),
    medianDepthM: summary.medianDepthM,
    posedFrames: summary.posedFrameCount,
    labelledFrames: summary.labeledFrameCount,
    surfacePoints: summary.surfacePointCount,
    missing: summary.missingInputs,
  };
}

interface TopicsRecord {
  messages: number;
  topics: { name: string; type: string; count: number }[];
}

function serializeTopics({ topics, messageCount }: NonNullable<SourceInspection['bag']>): TopicsRecord {
  return {
    messages: messageCount,
    topics: topics.map((topic) => ({ name: topic.name, type: topic.type, count: topic.count })),
  };
}

export function serializeSourceInspection({
  summary,
  bag,
}: SourceInspection): UnmappableSourceRecord & Partial<TopicsRecord> {
  const record: UnmappableSourceRecord =
    'camera' in summary
      ? serializeSourceSummary(summary)
      : { kind: summary.kind, frames: 0, missing: summary.missingInputs };
  return { ...record, ...(bag && serializeTopics(bag)) };
}

interface ConversionRecord {
  bag: string;
  frames: number;
  skipped: number;
  seconds: number;
}

export function serializeConversion(
  bagPath: string,
  frameCount: number,
  skippedCount: number,
  wallTimeS: number,
): ConversionRecord {
  return { bag: bagPath, frames: frameCount, skipped: skippedCount, seconds: wallTimeS };
}

interface SimulationRecord {
  bag: string;
  frames: number;
  tours: number;
  events: { kind: 'cover' | 'jump'; endIndex: number }[];
  seconds: number;
}

export function serializeSimulation(
  bagPath: string,
  frameCount: number,
  tourCount: number,
  events: readonly SimulatedEvent[],
  wallTimeS: number,
): SimulationRecord {
  return {
    bag: bagPath,
    frames: frameCount,
    tours: tourCount,
    events: events.map((event) => ({ kind: event.kind, endIndex: event.endIndex })),
    seconds: wallTimeS,
  };
}

type ExportRecord =
  | { file: string; points: number }
  | { file: string; objects: number }
  | { file: string; image: string; width: number; height: number; floorZM: number; freeM2: number; knownM2: number };

export function serializeExport(result: ExportResult): ExportRecord {
  if ('points' in result) return { file: result.file, points: result.points };
  if ('objects' in result) return { file: result.file, objects: result.objects };
  return {
    file: result.file,
    image: result.image,
    width: result.width,
    height: result.height,
    floorZM: result.floorZM,
    freeM2: result.freeM2,
    knownM2: result.knownM2,
  };
}

type LegendRecord = { id: number; name: string }[];

const serializeLegend = (labelSet: LabelSet): LegendRecord =>
  labelSet.classes.map((labelClass) => ({ id: labelClass.id, name: labelClass.name }));

interface SegmentationRecord {
  images: number;
  out: string;
  device: string;
  classes: LegendRecord;
}

export function serializeSegmentation(outputPath: string, result: SegmentationResult): SegmentationRecord {
  return {
    images: result.imageCount,
    out: outputPath,
    device: result.deviceDescription,
    classes: serializeLegend(result.labelSet),
  };
}

interface TrainingRecord {
  model: string;
  stills: number;
  format: string;
  classes: LegendRecord;
  validation: ValidationRecord | null;
}

export function serializeTraining(modelPath: string, result: TrainingResult): TrainingRecord {
  return {
    model: modelPath,
    stills: result.imageCount,
    format: result.annotationFormat,
    classes: serializeLegend(result.labelSet),
    validation: result.validation,
  };
}

interface DoctorRecord {
  ready: boolean;
  checks: { name: string; state: 'ok' | 'pending' | 'optional' | 'missing'; found: string; fix?: string }[];
}

export function serializeChecks(checks: readonly CheckResult[], isReady: boolean): DoctorRecord {
  return {
    ready: isReady,
    checks: checks.map((check) => ({ name: check.name, state: check.state, found: check.found, fix: check.fix })),
  };
}
