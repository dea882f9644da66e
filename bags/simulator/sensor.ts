import tgpu, { common, d, std } from 'typegpu';
import type { Device } from '../../compute/gpu/device.js';
import { NEAR_PLANE_M } from '../../compute/gpu/rasterizer-shaders.js';
import { convertRgbaToRgb, createRenderTarget, RenderTargetReader } from '../../compute/gpu/render-target.js';
import type { Rasterizer, RenderView } from '../../compute/gpu/rasterizer.js';
import type { Frame } from '../../core/geometry/frame.js';
import { simulateStereoDepth } from './stereo-depth.js';

/** In 1/m: a Kinect resolves an eighth of a pixel of disparity, with a 580 px focal length over a 7.5 cm baseline. */
const DISPARITY_STEP = 1 / (8 * 580 * 0.075);
const DISPARITY_NOISE_STEPS = 0.5;
const MIN_DEPTH_M = 0.4;
const MIN_STEREO_DEPTH_M = 0.28;
export const MAX_SENSOR_DEPTH_M = 8;
/**
 * Between these cosines of the viewing angle (85 and 78 degrees), the probability of valid depth increases from 0 to 1.
 */
const MIN_VALID_COSINE = 0.087;
const ALWAYS_VALID_COSINE = 0.208;
const COLOR_NOISE = 1.5 / 255;

/** Amplitude of the spatially correlated noise in disparity steps, and its correlation length in radians. */
const CORRELATED_NOISE_STEPS = 2.2;
const CORRELATION_LENGTH_RAD = 0.014;
/** Fraction of intensity lost at the image corners. */
const VIGNETTING = 0.15;

/** A sensor's systematic errors at one instant. */
export interface SensorErrorModel {
  /**
   * Inverse depth bias in 1/m: coefficients of x, y, xy and r² - 1/3, with x and y in [-1, 1] and r = 1 at the corners.
   */
  readonly warp: readonly [number, number, number, number];
  /** Inverse depth bias: a constant offset in 1/m, and a relative scale error. */
  readonly range: readonly [number, number];
  readonly gain: number;
  /** Image motion during the exposure, in pixels. */
  readonly blurPx: readonly [number, number];
}

const SensorUniforms = d.struct({
  focalLength: d.vec2f,
  principalPoint: d.vec2f,
  warp: d.vec4f,
  range: d.vec2f,
  blurPx: d.vec2f,
  gain: d.f32,
  seed: d.u32,
});

const layout = tgpu.bindGroupLayout({
  uniforms: { uniform: SensorUniforms },
  color: { texture: d.texture2d(d.f32) },
  nearness: { texture: d.textureDepth2d() },
});

const hashUint32 = (value: number): number => {
  'use gpu';
  let bits = (value ^ (value >>> 16)) * d.u32(0x21f0aaad);
  bits = (bits ^ (bits >>> 15)) * d.u32(0x735a2d97);
  return bits ^ (bits >>> 15);
};

/**
 * Returns the cosine of the angle between a pixel's ray and the surface normal. Inverse depth is linear on a plane and
 * discontinuous at an edge. Derivatives are computed per pixel pair, so they detect half of the edge pixels, which
 * gives the irregular edges of a real sensor.
 */
const computeViewingCosine = (pixel: d.v2i, inverseDepth: number): number => {
  'use gpu';
  const gradient = std.mul(
    d.vec2f(std.dpdxFine(inverseDepth), std.dpdyFine(inverseDepth)),
    layout.$.uniforms.focalLength,
  );
  const ray = std.div(std.sub(d.vec2f(pixel), layout.$.uniforms.principalPoint), layout.$.uniforms.focalLength);
  const normal = d.vec3f(gradient, inverseDepth - std.dot(gradient, ray));
  return inverseDepth * std.inverseSqrt(std.dot(normal, normal) * (std.dot(ray, ray) + 1));
};

/** Value noise in ±0.5 with a lattice spacing of 1. */
const sampleCorrelatedNoise = (point: d.v2f): number => {
  'use gpu';
  const cell = d.u32(point.x) + (d.u32(point.y) << 16) + hashUint32(layout.$.uniforms.seed + 0x10000);
  const corners = d.vec4f(
    d.vec4u(hashUint32(cell), hashUint32(cell + 1), hashUint32(cell + 0x10000), hashUint32(cell + 0x10001)),
  );
  const rows = std.mix(corners.xz, corners.yw, std.fract(point.x));
  return std.mix(rows.x, rows.y, std.fract(point.y)) / 4294967296 - 0.5;
};

const sampleColor = (point: d.v2f): d.v3f => {
  'use gpu';
  const clamped = std.clamp(point, d.vec2f(), std.mul(layout.$.uniforms.principalPoint, 2));
  return std.textureLoad(layout.$.color, d.vec2i(clamped), 0).xyz;
};

/**
 * The parameters are shader compile-time constants, so the clean sensor has no overhead from them. With `isStereo`, the
 * depth has only the systematic errors, and `simulateStereoDepth` adds the random ones.
 */
const createSensorShader = (hasSystematicErrors: boolean, isStereo: boolean) =>
  tgpu.fragmentFn({ in: { position: d.builtin.position }, out: { color: d.vec4f, depth: d.vec4f } })(({ position }) => {
    'use gpu';
    const uniforms = layout.$.uniforms;
    const pixel = d.vec2i(position.xy);
    const bits = hashUint32(d.u32(pixel.x) + (d.u32(pixel.y) << 16) + hashUint32(uniforms.seed));
    // Approximate a Gaussian by the sum of four uniform samples, scaled to unit variance.
    const gaussian = (std.dot(std.unpack4x8unorm(bits), d.vec4f(1)) - 2) * 1.725;
    const uniform = std.unpack4x8unorm(hashUint32(bits));
    const inverseDepth = std.textureLoad(layout.$.nearness, pixel, 0) * (1 / NEAR_PLANE_M);

    let errorSteps = DISPARITY_NOISE_STEPS * gaussian;
    let biasedInverseDepth = inverseDepth;
    let radiance = d.vec3f(std.textureLoad(layout.$.color, pixel, 0).xyz);
    if (hasSystematicErrors) {
      const point = std.sub(std.div(d.vec2f(pixel), uniforms.principalPoint), d.vec2f(1));
      const radius2 = std.dot(point, point) / 2;
      const bias =
        std.dot(uniforms.warp, d.vec4f(point, point.x * point.y, radius2 - 1 / 3)) +
        uniforms.range.x +
        uniforms.range.y * inverseDepth;
      biasedInverseDepth += bias;
      const correlatedNoise = sampleCorrelatedNoise(
        std.div(position.xy, std.mul(uniforms.focalLength, CORRELATION_LENGTH_RAD)),
      );
      errorSteps = errorSteps / 2 + CORRELATED_NOISE_STEPS * correlatedNoise + bias / DISPARITY_STEP;
      // Approximate motion blur by one random sample from each half of the exposure.
      const blurOffsetPx = std.mul(uniforms.blurPx, 0.125 + uniform.w / 4);
      const sum = std.add(
        sampleColor(std.add(position.xy, blurOffsetPx)),
        sampleColor(std.sub(position.xy, blurOffsetPx)),
      );
      radiance = std.mul(sum, 0.5 * uniforms.gain * (1 - VIGNETTING * radius2));
    }

    const depthM = 1 / (std.max(std.round(inverseDepth / DISPARITY_STEP + errorSteps), 1) * DISPARITY_STEP);
    const cosine = computeViewingCosine(pixel, inverseDepth);
    const isValid =
      cosine > std.mix(MIN_VALID_COSINE, ALWAYS_VALID_COSINE, uniform.w) &&
      depthM > MIN_DEPTH_M &&
      depthM < MAX_SENSOR_DEPTH_M;
    const colorNoise = std.mul(std.sub(uniform.xyz, d.vec3f(0.5)), COLOR_NOISE * 3.464);
    let outputDepthM = std.select(d.f32(0), depthM, isValid);
    if (isStereo) outputDepthM = std.select(d.f32(0), 1 / biasedInverseDepth, inverseDepth > 0);
    return { color: d.vec4f(std.add(radiance, colorNoise), 1), depth: d.vec4f(outputDepthM) };
  });

/** Simulates a structured-light or stereo RGB-D camera from the rasterizer's output, with color registered to depth. */
export class SimulatedSensor {
  readonly #reader: RenderTargetReader;
  readonly #resources: { destroy(): void }[];
  readonly #uniforms;
  readonly #pipelines;

  constructor(
    device: Device,
    private readonly rasteriser: Rasterizer,
    private readonly isStereo = false,
  ) {
    const { root } = device;
    const { camera } = rasteriser;
    const color = createRenderTarget(device, camera, 'rgba8unorm');
    const depth = createRenderTarget(device, camera, 'r32float');
    this.#uniforms = root.createBuffer(SensorUniforms).$usage('uniform');
    this.#reader = new RenderTargetReader(device, [color, depth]);
    this.#resources = [color.texture, depth.texture, this.#reader, this.#uniforms];
    const bindings = { uniforms: this.#uniforms, color: rasteriser.color.view, nearness: rasteriser.inverseDepth.view };
    this.#pipelines = [false, true].map((hasSystematicErrors) =>
      root
        .createRenderPipeline({
          vertex: common.fullScreenTriangle,
          fragment: createSensorShader(hasSystematicErrors, isStereo),
          targets: { color: { format: 'rgba8unorm' }, depth: { format: 'r32float' } },
        })
        .with(root.createBindGroup(layout, bindings))
        .withColorAttachment({ color: { view: color.view }, depth: { view: depth.view } }),
    );
  }

  /** The noise depends only on `seed`. Safe to call concurrently. */
  async captureFrame(
    renderInput: RenderView,
    seed: number,
    errorModel?: SensorErrorModel,
  ): Promise<Pick<Frame, 'color' | 'depth'>> {
    const { camera } = this.rasteriser;
    const { fx, fy, cx, cy } = camera;
    this.rasteriser.draw(renderInput);
    this.#uniforms.write({
      focalLength: d.vec2f(fx, fy),
      principalPoint: d.vec2f(cx, cy),
      warp: errorModel ? d.vec4f(...errorModel.warp) : d.vec4f(),
      range: errorModel ? d.vec2f(...errorModel.range) : d.vec2f(),
      blurPx: errorModel ? d.vec2f(...errorModel.blurPx) : d.vec2f(),
      gain: errorModel?.gain ?? 1,
      seed: seed >>> 0,
    });
    this.#pipelines[errorModel ? 1 : 0].draw(3);
    const [color, depth] = await this.#reader.read();
    const images = { color: convertRgbaToRgb(color), depth: { ...depth, data: new Float32Array(depth.data) } };
    if (this.isStereo)
      images.depth.data = simulateStereoDepth({ camera, ...images }, [MIN_STEREO_DEPTH_M, MAX_SENSOR_DEPTH_M], seed);
    return images;
  }

  destroy(): void {
    for (const resource of this.#resources) resource.destroy();
  }
}
