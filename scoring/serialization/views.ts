// The views.json of a scored benchmark scene: downsampled clouds for the report.
import type { CloudView } from '../report/browser/data.js';
import type { CloudViews } from '../report/cloud-view.js';

interface StoredCloudView {
  readonly cornerM: readonly number[];
  readonly stepM: number;
  readonly areaM2: number;
  readonly base64: string;
}

export interface StoredViews {
  readonly truth?: StoredCloudView;
  readonly estimate?: StoredCloudView;
}

const serializeView = (view: CloudView | undefined): StoredCloudView | undefined =>
  view && { cornerM: view.cornerM, stepM: view.stepM, areaM2: view.areaM2, base64: view.base64 };

const deserializeView = (stored: StoredCloudView | undefined): CloudView | undefined =>
  stored && { cornerM: stored.cornerM, stepM: stored.stepM, areaM2: stored.areaM2, base64: stored.base64 };

export const serializeViews = (views: CloudViews): StoredViews => ({
  truth: serializeView(views.groundTruth),
  estimate: serializeView(views.estimate),
});

export const deserializeViews = (stored: StoredViews): CloudViews => ({
  groundTruth: deserializeView(stored.truth),
  estimate: deserializeView(stored.estimate),
});
