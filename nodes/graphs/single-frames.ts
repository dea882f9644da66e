import { mkdir, rm } from 'node:fs/promises';
import { selectFrames } from '../../bags/selection.js';
import { getLabeledFrameIndices } from '../../bags/source.js';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import type { Frame, LabelImage } from '../../core/geometry/frame.js';
import { getScoringLabelSetName } from '../../core/labels/label-mapping.js';
import { IDENTITY } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { RateLimitedErrorLog } from '../../core/runtime/rate-limited-log.js';
import type { TrackedCameraPose } from '../../mapping/mapper.js';
import { toHeader } from '../../msgs/stamps.js';
import { writeLabelImage, writeLabelSetIfNeeded } from '../../pipeline/label-images.js';
import { serializeRun } from '../../pipeline/run-record.js';
import type { MappingSession } from '../../pipeline/session.js';
import { SingleFrameMapper } from '../../pipeline/single-frame-mapper.js';
import { createMapReprojector } from '../../scoring/evaluation/run-frames.js';
import { serializeRunScores } from '../../scoring/serialization/scores.js';
import type { Bus } from '../bus/bus.js';
import { TfListener } from '../mapper/input/tf-listener.js';
import { MapVersion } from '../mapper/map-version.js';
import { MapPublisher } from '../mapper/outputs/map-publisher.js';
import { OdometryPublisher } from '../mapper/odometry-publisher.js';
import { SingleFrameScorerNode } from '../score/single-frame-scorer.js';
import { FRAME_IDS } from '../topics.js';
import type { GraphContext, Replay, RunCompletion, ShutdownRequest } from './context.js';
import type { RunSettings } from './settings.js';
import { openMapperBackends } from './startup.js';

/** Returns a function that publishes the session's current map and the pose of `frame` in it. */
function createMapPublisher(bus: Bus, session: MappingSession, settings: RunSettings, reporter: Reporter) {
  const mapPublisher = new MapPublisher(bus, session.mapper, session.labelSet, settings, reporter);
  const version = new MapVersion();
  const tfListener = new TfListener(bus, settings, () => {});
  const odometryPublisher = new OdometryPublisher(bus, tfListener, settings);
  session.onLabelsFused = (frame, segmentation) =>
    mapPublisher.publishLabels(toHeader(frame.stampS, FRAME_IDS.camera), frame, segmentation);
  return async (frame: Frame, pose: TrackedCameraPose | undefined): Promise<void> => {
    const header = toHeader(frame.stampS, FRAME_IDS.camera);
    if (pose)
      odometryPublisher.publish(
        { header, extrinsics: tfListener.getExtrinsics(FRAME_IDS.camera, frame.stampS) },
        frame,
        pose,
      );
    version.recordFrame(frame.stampS);
    await mapPublisher.publishChanges(version, true);
  };
}

/** Runs a source of single frames: maps each independently, saves its reprojected labels, and aggregates the scores. */
export async function mapSingleFrames(
  { bus, path, source, output }: Replay,
  settings: RunSettings,
  { reporter, watchForShutdown }: GraphContext,
): Promise<RunCompletion & { shutdown: ShutdownRequest }> {
  const shutdown = watchForShutdown();
  const mapper = await SingleFrameMapper.open(
    await openMapperBackends(settings, reporter),
    settings.maxDepth,
    reporter,
  );
  const { session } = mapper;
  const { labelSet, hasSegmenter } = session;
  const publishMap = createMapPublisher(bus, session, settings, reporter);
  const scorer = new SingleFrameScorerNode(bus);
  const { target } = await output.prepare();
  const indices = selectFrames(source, settings);
  const scoredIndices = new Set(
    settings.score && hasSegmenter && getScoringLabelSetName(labelSet) ? getLabeledFrameIndices(source) : [],
  );
  const skipped = new RateLimitedErrorLog(reporter, 'skipped a frame');

  /** Returns the map's labels reprojected into the frame, if there are any. */
  async function mapAndScoreFrame(index: number): Promise<LabelImage | undefined> {
    const [frame, groundTruth] = await Promise.all([
      source.readFrame(index),
      scoredIndices.has(index) ? source.readLabels!(index) : undefined,
    ]);
    const { cloud, pose } = await mapper.mapFrame(frame);
    await publishMap(frame, pose);
    if (!hasSegmenter) return;
    const reprojector = createMapReprojector(cloud, labelSet);
    const view = { ...frame, mapFromCamera: pose?.mapFromCamera ?? IDENTITY };
    const points = reprojector.findPixelPoints(view);
    if (groundTruth) scorer.addFrame(frame.stampS, reprojector.accumulateLabels({ ...view, groundTruth }, points));
    if (cloud.labels.length === 0) return;
    return { ...frame.depth, data: Uint16Array.from(points, (point) => (point < 0 ? 0 : cloud.labels[point])) };
  }

  const startedMs = performance.now();
  let writtenCount = 0;
  for (const [position, index] of indices.entries()) {
    if (shutdown.signal.aborted) break;
    const labels = await mapAndScoreFrame(index).catch((error: unknown) => {
      if (!isUserError(error)) throw error;
      skipped.add(error.message);
    });
    // Outside the catch: a full disk must end the run, not skip the frame.
    if (labels) {
      await mkdir(target.labelImagesPath, { recursive: true });
      await writeLabelImage(target.getLabelImagePath(source.stampsS[index]), labels, labelSet);
      if (writtenCount++ === 0) await writeLabelSetIfNeeded(target.labelImagesPath, labelSet);
    }
    const scores = scorer.publishScores(source.stampsS[index], position === indices.length - 1);
    const miou =
      scores.labels && !Number.isNaN(scores.labels.miou) ? `, mIoU ${(100 * scores.labels.miou).toFixed(1)} %` : '';
    reporter.progress(
      'Mapping single frames',
      position + 1,
      indices.length,
      `${position + 1}/${indices.length}${miou}`,
    );
  }
  const wallTimeS = (performance.now() - startedMs) / 1000;
  const statistics = mapper.getStatistics();
  if (statistics.surfelCount === 0) {
    const cause = skipped.firstCause ?? `none has enough depth within ${settings.maxDepth} m. Check --depth-scale`;
    throw new UserError(
      shutdown.signal.aborted ? 'stopped before any frame was mapped' : `no frame of ${path} could be mapped: ${cause}`,
    );
  }
  if (indices.length === 1) await session.saveResults(output);
  // Otherwise the checkpoint of an unfinished run would be mistaken for this run's map.
  else await rm(target.mapPath, { force: true });

  const record = serializeRun({
    outputDirectory: output.directory.path,
    source: path ?? null,
    settings,
    labelSetName: hasSegmenter ? labelSet.name : undefined,
    devices: session.devices,
    statistics,
    droppedFrameCount: 0,
    skippedFrameCount: skipped.count,
    wallTimeS,
    scores: serializeRunScores(scorer.getScores()),
    singleFrameScores: scorer.frameScores,
    isInterrupted: shutdown.signal.aborted,
  });
  await output.finish(record);
  return { record, shutdown };
}
