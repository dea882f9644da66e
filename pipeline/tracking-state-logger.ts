import type { Reporter } from '../core/runtime/reporter.js';
import type { TrackedCameraPose } from '../mapping/mapper.js';
import type { SessionSettings } from './settings.js';
import type { TrackingState } from './statistics.js';

const WARNINGS_BY_STATE = {
  lost: 'tracking is lost; frames are not fused until the camera is relocalized',
  apart: 'mapping in a new submap, which is merged with the map at the next loop closure between them',
  blind: "visual tracking failed; dead reckoning with the source's poses, and no frame is fused",
};

/** Holds the tracking state and logs each transition. */
export class TrackingStateLogger {
  state: TrackingState = 'waiting';
  isDegenerate = false;

  constructor(
    private readonly settings: Pick<SessionSettings, 'poses' | 'load'>,
    private readonly reporter: Reporter,
  ) {}

  recordFrame(frameNumber: number, pose: TrackedCameraPose | undefined): void {
    this.isDegenerate = pose?.isDegenerate ?? false;
    const previousState = this.state;
    const state = (this.state = pose?.state ?? (previousState === 'waiting' ? 'waiting' : 'lost'));
    if (state === previousState || state === 'waiting') return;
    const frameName = `frame ${frameNumber}`;
    if (state === 'lost' && this.settings.poses === 'given')
      this.reporter.warn(`${frameName}: the source has no pose; frames are not fused until it has one`);
    else if (state !== 'tracking') this.reporter.warn(`${frameName}: ${WARNINGS_BY_STATE[state]}`);
    else if (previousState !== 'waiting' || this.settings.load)
      this.reporter.info(`At ${frameName} the camera is localized in the map.`);
  }
}
