// Writes the artifacts of one scored scene: cloud views for the report, preview images, and ScanNet submission files.
import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PointIndex } from '../../compute/spatial/nearest-neighbors.js';
import { gatherPositions } from '../../compute/spatial/morton-order.js';
import { allocateCloud } from '../../core/geometry/cloud.js';
import { LABEL_SETS, type LabelSetName } from '../../core/labels/labels.js';
import { computeVertexNormals } from '../../core/geometry/mesh.js';
import { MIN_INSTANCE_POINTS, getInstanceClasses } from '../metrics/average-precision.js';
import type { ScoringConfig } from '../benchmark/plan.js';
import { LabelClusters } from '../metrics/clusters.js';
import { DEFAULT_MATCH_DISTANCE_M, type SceneEvaluator } from '../metrics/scene-evaluator.js';
import { convertLabels, gatherLabels } from '../metrics/label-ids.js';
import { renderMapPreview } from '../../pipeline/map-preview.js';
import { resampleMasks, type InstanceMask } from '../metrics/masks.js';
import { getGeometryPointCount, IndexedGeometry, type Geometry } from '../metrics/indexed-geometry.js';
import { serializeViews } from '../serialization/views.js';
import { LABEL_VERDICT } from './browser/data.js';
import { packCloudView, ARTIFACT_FILES, sampleDisplayPoints, type CloudViews } from './cloud-view.js';

type DisplayGeometry = Geometry & { readonly normals?: Float32Array; readonly colors?: Uint8Array };

interface ScoredScene {
  readonly reference?: DisplayGeometry;
  /** In the reference's frame. */
  readonly map: DisplayGeometry;
  readonly evaluator?: SceneEvaluator;
  /** The path of the preview image that the method wrote. */
  readonly renderPath?: string;
}

const DEFAULT_GRAY = 150;

/**
 * Returns a cloud with defaults for missing attributes and its labels converted to `classes`, or undefined without
 * positions.
 */
function createDisplayCloud(surface: DisplayGeometry, classes: LabelSetName) {
  const { positionsM, triangles, labels, labelSet = 'nyu40', colors } = surface;
  if (!positionsM?.length) return undefined;
  const empty = allocateCloud(positionsM.length / 3);
  return {
    ...empty,
    positionsM,
    normals: surface.normals ?? (triangles?.length ? computeVertexNormals({ positionsM, triangles }) : empty.normals),
    colors: colors ?? empty.colors.fill(DEFAULT_GRAY),
    labels: labels ? convertLabels(labels, labelSet, classes) : empty.labels,
  };
}
type DisplayCloud = NonNullable<ReturnType<typeof createDisplayCloud>>;

function createCloudView(
  cloud: DisplayCloud,
  groundTruth?: { geometry: IndexedGeometry; labels: Uint16Array; comparesLabels: boolean },
) {
  const { points, areaM2 } = sampleDisplayPoints(cloud.positionsM);
  const [positionsM, normals] = [cloud.positionsM, cloud.normals].map((vectors) => gatherPositions(vectors, points));
  const labels = gatherLabels(cloud.labels, points);
  const expected = groundTruth?.comparesLabels
    ? gatherLabels(
        groundTruth.labels,
        groundTruth.geometry.pointIndex.findNearest(positionsM, DEFAULT_MATCH_DISTANCE_M).indices,
      )
    : undefined;
  const verdicts = expected?.map(
    (id, index) => LABEL_VERDICT[id === 0 ? 'unscored' : id === labels[index] ? 'correct' : 'incorrect'],
  );
  const distancesM = groundTruth?.geometry.surfaceIndex.findNearest(positionsM).distancesM;
  return packCloudView({ positionsM, areaM2, normals, labels, verdicts, distancesM });
}

/** Writes a label file and one file for each mask, each with one line per ground-truth vertex. */
async function writeSubmission(
  directory: string,
  map: DisplayGeometry,
  cloud: DisplayCloud | undefined,
  evaluator: SceneEvaluator,
) {
  await mkdir(directory);
  const { matchedPointIndices } = evaluator;
  if (map.labels) await writeFile(join(directory, 'labels.txt'), `${evaluator.getTransferredLabels().join('\n')}\n`);
  let masks: InstanceMask[] = [];
  if (map.masks) masks = resampleMasks(map.masks, getGeometryPointCount(map), matchedPointIndices);
  else if (map.labels && cloud) {
    const labeledCloud = { positionsM: cloud.positionsM, labels: map.labels, confidences: map.confidences };
    masks = new LabelClusters(labeledCloud, new PointIndex(cloud.positionsM)).sampleMasks(matchedPointIndices);
  }
  const instanceClasses = getInstanceClasses('scannet20');
  const submittedMasks = masks.filter(
    ({ label, points }) => points.length >= MIN_INSTANCE_POINTS && instanceClasses.some(({ id }) => id === label),
  );
  for (const [maskIndex, { points }] of submittedMasks.entries()) {
    const lines = Buffer.alloc(2 * matchedPointIndices.length, '0\n');
    for (let i = 0; i < points.length; i++) lines.write('1', 2 * points[i]);
    await writeFile(join(directory, `${maskIndex}.txt`), lines);
  }
  await writeFile(
    join(directory, 'masks.json'),
    JSON.stringify(submittedMasks.map(({ label, confidence }) => [label, confidence])),
  );
}

export async function writeReportArtifacts(
  directory: string,
  scored: ScoredScene,
  { classes, submission }: ScoringConfig,
): Promise<void> {
  const { reference, map, evaluator, renderPath } = scored;
  const groundTruth = reference && createDisplayCloud(reference, classes);
  const cloud = createDisplayCloud(
    map.positionsM ? map : { ...reference, labels: map.labels, labelSet: map.labelSet },
    classes,
  );
  const groundTruthIndex = groundTruth && {
    geometry: new IndexedGeometry('reference', reference),
    labels: groundTruth.labels,
    comparesLabels: !!map.labels,
  };
  const views: CloudViews = {
    groundTruth: groundTruth && createCloudView(groundTruth),
    estimate: cloud && createCloudView(cloud, groundTruthIndex),
  };
  await writeFile(join(directory, ARTIFACT_FILES.views), JSON.stringify(serializeViews(views)));

  if (groundTruth)
    await writeFile(
      join(directory, ARTIFACT_FILES.groundTruthRender),
      await renderMapPreview(groundTruth, LABEL_SETS[classes]),
    );
  if (renderPath) await copyFile(renderPath, join(directory, ARTIFACT_FILES.render));
  else if (cloud)
    await writeFile(join(directory, ARTIFACT_FILES.render), await renderMapPreview(cloud, LABEL_SETS[classes]));
  if (submission && evaluator && (map.labels ?? map.masks))
    await writeSubmission(join(directory, ARTIFACT_FILES.submission), map, cloud, evaluator);
}
