// Systematic errors of a structured-light camera with factory calibration.
import type { Camera } from '../../core/geometry/camera.js';
import { composePoses, invertPose, rotateVector } from '../../core/geometry/pose.js';
import { SIMULATED_FRAMES_PER_S, createSmoothNoise } from './handheld-trajectory.js';
import type { SensorErrorModel } from './sensor.js';
import type { SimulationTimeline } from './timeline.js';

/** Time between the exposures of the first and last image rows. */
export const ROLLING_SHUTTER_READOUT_S = 0.026;
const EXPOSURE_S = 0.015;

/**
 * Returns the error model for each frame index. Each bias has a fixed magnitude and a random sign, so that no seed
 * gives an error-free sensor.
 */
export function createKinectErrorModel(
  { fx, fy }: Camera,
  { getPoseAtOffset }: SimulationTimeline,
  random: () => number,
): (index: number) => SensorErrorModel {
  const applyRandomSign = (magnitude: number) => (random() < 0.5 ? -magnitude : magnitude);
  const warp = [
    applyRandomSign(0.0006),
    applyRandomSign(0.0004),
    applyRandomSign(0.0005),
    applyRandomSign(0.003),
  ] as const;
  // The depth scale error is zero at 1.5 m and grows with the distance from that range.
  const offset = applyRandomSign(0.002);
  const sampleGainNoise = createSmoothNoise(random);
  return (index) => {
    const [startPose, endPose] = [-0.5, 0.5].map((fraction) =>
      getPoseAtOffset(index, fraction * EXPOSURE_S * SIMULATED_FRAMES_PER_S),
    );
    const [x, y] = rotateVector(composePoses(invertPose(startPose), endPose), [0, 0, 1]);
    const gain = Math.exp(0.2 * sampleGainNoise(index / SIMULATED_FRAMES_PER_S / 2));
    return { warp, range: [offset, -1.5 * offset], gain, blurPx: [fx * x, fy * y] };
  };
}
