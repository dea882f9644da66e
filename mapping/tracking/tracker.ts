import { d, readFromArrayBuffer } from 'typegpu';
import { createReadbackBuffer, createStorageBuffer, type CommandBatch } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { compileKernel, WORKGROUP_SIZE, uploadValue } from '../../compute/gpu/kernel.js';
import { createPoseFromAxes, IDENTITY, toColumnMajor, type Pose, type Vec3 } from '../../core/geometry/pose.js';
import { CameraView, createCameraView } from '../geometry.js';
import type { ImagePyramid } from '../pyramid/pyramid.js';
import type { TrackingModel } from './tracking-model.js';
import { SolverState, IcpStage, accumulateNormalEquations, sumLayout, NormalEquationSums } from './normal-equations.js';
import { solveNormalEquations, solveLayout } from './solver.js';

/**
 * Coarse-to-fine ICP stages, by pyramid level. Most iterations run on coarse levels, and a stage ends when it
 * converges.
 */
const STAGES = [
  { imageLevel: 3, pointLevel: 3, poseSigmaM: 0.08, convergenceM: 0.01 },
  { imageLevel: 3, pointLevel: 3, poseSigmaM: 0.03, convergenceM: 0.002 },
  { imageLevel: 2, pointLevel: 2, poseSigmaM: 0.01, convergenceM: 0.001 },
  { imageLevel: 1, pointLevel: 2, poseSigmaM: 0.003, convergenceM: 0.0005 },
  { imageLevel: 0, pointLevel: 1, poseSigmaM: 0, convergenceM: 0.0005 },
];

/** Maximum iterations per stage. An iteration after convergence still costs two dispatches. */
const SCHEDULES = {
  /** For an accurate initial guess. Registration fails unless it converges. */
  fast: [0, 0, 2, 2, 2],
  full: [0, 10, 6, 4, 3],
  /** Coarse stages only, which suffice to rank initial guesses. */
  coarse: [0, 10, 6, 0, 0],
  /** The coarse stages, preceded by one with a wider convergence basin. */
  wide: [8, 10, 6, 0, 0],
};
const CONVERGED_M = 0.003;
/** Variance of a camera's intensity noise in a pixel of the finest level: two gray levels, squared. */
const SENSOR_VARIANCE = (2 / 255) ** 2;
/** Ratio of gradient variance to `SENSOR_VARIANCE` by level: a central difference, then 3 x 3 fits to 2 x 2 means. */
const GRADIENT_NOISE_GAINS = [1 / 2, 3 / 16 / 4, 3 / 16 / 16, 3 / 16 / 64];

/**
 * A GPU needs many threads. On a CPU each thread adds reduction cost, so fewer threads accumulate more points in
 * registers.
 */
const POINTS_PER_THREAD = { cpu: 40, gpu: 2 };
const MAX_GROUPS = 256;

const NO_POSE_LIMIT = { distanceM: 1e3, angleRad: 1e3 };

const SOLVER_STATE_OFFSET = d.sizeOf(CameraView);
const EXTRA_OFFSET = SOLVER_STATE_OFFSET + d.sizeOf(SolverState);
const READBACK_BYTES = EXTRA_OFFSET + 4;

/** Minimum registration quality for a frame to count as tracked. */
export interface AcceptanceThresholds {
  readonly minInlierRatio: number;
  readonly minPhotometricNcc: number;
}

/** The estimated pose with its ICP statistics. */
export type RegistrationResult = d.Infer<typeof SolverState> & {
  readonly mapFromCamera: Pose;
  readonly tracked: boolean;
};

/** A prior on the camera pose, isotropic in translation and in rotation. */
export interface PosePrior {
  readonly mapFromCamera: Pose;
  readonly sigmaM: number;
  readonly sigmaRad: number;
}

export interface RegistrationOptions {
  readonly thresholds: AcceptanceThresholds;
  /** Maximum difference between the result and the initial guess. */
  readonly maxPoseDelta?: { readonly distanceM: number; readonly angleRad: number };
  /** A residual on the pose. Without it, unobserved directions stay at the initial guess. */
  readonly prior?: PosePrior;
  readonly schedule?: keyof typeof SCHEDULES;
}

/** Registers a frame to the tracking model on the device, and writes the pose to `view` for subsequent kernels. */
export class IcpTracker {
  readonly view: GPUBuffer;
  readonly #device: Device;
  readonly #buffers;
  readonly #readback: GPUBuffer;
  readonly #stages;
  readonly #accumulateKernel;
  readonly #solveKernel;

  constructor(device: Device) {
    this.#device = device;
    this.view = createStorageBuffer(device, d.sizeOf(CameraView));
    this.#buffers = {
      view: this.view,
      solverState: createStorageBuffer(device, d.sizeOf(SolverState)),
      groupSums: createStorageBuffer(device, MAX_GROUPS * d.sizeOf(NormalEquationSums)),
    };
    this.#readback = createReadbackBuffer(device, READBACK_BYTES);
    this.#stages = STAGES.map((plan) => ({
      ...plan,
      gradientVariance: SENSOR_VARIANCE * GRADIENT_NOISE_GAINS[plan.imageLevel],
      buffer: createStorageBuffer(device, d.sizeOf(IcpStage)),
      pointCount: 0,
    }));
    this.#accumulateKernel = compileKernel(device, sumLayout, accumulateNormalEquations);
    this.#solveKernel = compileKernel(device, solveLayout, solveNormalEquations);
  }

  /** Writes the pose to `view`, marked as tracked. A subsequent `recordRegistration` uses it as the initial guess. */
  setPose(mapFromCamera: Pose, frozen = false, frameCount = 1): void {
    uploadValue(this.#device, this.view, CameraView, createCameraView(mapFromCamera, true, frozen, frameCount));
  }

  recordRegistration(
    batch: CommandBatch,
    pyramid: ImagePyramid,
    model: TrackingModel,
    { thresholds, maxPoseDelta = NO_POSE_LIMIT, prior, schedule = 'full' }: RegistrationOptions,
  ): void {
    const device = this.#device;
    uploadValue(device, this.#buffers.solverState, SolverState, {
      ...SolverState(),
      ...thresholds,
      maxPoseDelta: [maxPoseDelta.distanceM, maxPoseDelta.angleRad],
      priorMapFromCamera: new Float32Array(toColumnMajor(prior?.mapFromCamera ?? IDENTITY)),
      priorSigma: [prior?.sigmaM ?? NO_POSE_LIMIT.distanceM, prior?.sigmaRad ?? NO_POSE_LIMIT.angleRad],
      maxStepM: schedule === 'fast' ? CONVERGED_M : NO_POSE_LIMIT.distanceM,
    });
    for (const [index, stage] of this.#stages.entries()) {
      const { points, count: pointCount } = model.getLevel(stage.pointLevel);
      const pointsPerGroup = WORKGROUP_SIZE * POINTS_PER_THREAD[device.isCpu ? 'cpu' : 'gpu'];
      const groupCount = Math.min(Math.ceil(pointCount / pointsPerGroup), MAX_GROUPS);
      if (pointCount !== stage.pointCount) {
        stage.pointCount = pointCount;
        uploadValue(device, stage.buffer, IcpStage, { ...stage, number: index + 1, groupCount });
      }
      const buffers = { ...pyramid.levels[stage.imageLevel], ...this.#buffers, stage: stage.buffer, points };
      for (let step = 0; step < SCHEDULES[schedule][index]; step++) {
        this.#accumulateKernel(batch, buffers, groupCount);
        this.#solveKernel(batch, buffers, 1);
      }
    }
  }

  /** Submits `batch` and reads back the result, together with one u32 from `extra` if provided. */
  readResult(batch: CommandBatch, extra?: GPUBuffer): Promise<{ registration: RegistrationResult; extra: number }> {
    batch.encoder.copyBufferToBuffer(this.view, 0, this.#readback, 0, SOLVER_STATE_OFFSET);
    batch.encoder.copyBufferToBuffer(
      this.#buffers.solverState,
      0,
      this.#readback,
      SOLVER_STATE_OFFSET,
      EXTRA_OFFSET - SOLVER_STATE_OFFSET,
    );
    if (extra) batch.encoder.copyBufferToBuffer(extra, 0, this.#readback, EXTRA_OFFSET, 4);
    return batch.submitAndRead(this.#readback, READBACK_BYTES, (data) => {
      const { mapFromCamera, tracked } = readFromArrayBuffer(data, CameraView);
      const [x, y, z, origin] = mapFromCamera.columns.map((column): Vec3 => [column.x, column.y, column.z]);
      const solverState = readFromArrayBuffer(data.slice(SOLVER_STATE_OFFSET), SolverState);
      const registration = {
        ...solverState,
        mapFromCamera: createPoseFromAxes(x, y, z, origin),
        tracked: tracked === 1,
      };
      return { registration, extra: new Uint32Array(data, EXTRA_OFFSET, 1)[0] };
    });
  }
}
