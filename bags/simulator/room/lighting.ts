import { vec3 } from 'gl-matrix';
import type { Vec3 } from '../../../core/geometry/pose.js';
import { DISTANCE_FIELD_CELL_M, MAX_FIELD_DISTANCE_M, type DistanceField } from './distance-field.js';
import { smoothStep } from './noise.js';
import type { PointLight } from './shapes.js';

/** Ambient light from walls and floor, in linear RGB. */
const AMBIENT = [0.5, 0.49, 0.47];
const OCCLUSION_PROBES_M = [0.08, 0.16, 0.3, MAX_FIELD_DISTANCE_M];
/** Offset of shadow ray origins along the normal, to avoid self-shadowing. */
const RAY_OFFSET_M = 1.25 * DISTANCE_FIELD_CELL_M;
const RAY_SPREAD = 0.7;
const MIN_IRRADIANCE = 0.012;

/**
 * Returns ambient visibility from 0 (occluded) to 1, by sampling the distance field along four rays around the normal.
 */
function computeAmbientOcclusion(distanceField: DistanceField, [x, y, z]: Vec3, normal: Vec3): number {
  const tangent = vec3.cross([0, 0, 0], normal, Math.abs(normal[2]) < 0.9 ? [0, 0, 1] : [1, 0, 0]);
  const bitangent = vec3.cross([0, 0, 0], normal, vec3.normalize(tangent, tangent));
  let sum = 0;
  for (let ray = 0; ray < 4; ray++) {
    const dx =
      normal[0] +
      (ray & 1 ? RAY_SPREAD : -RAY_SPREAD) * tangent[0] +
      (ray & 2 ? RAY_SPREAD : -RAY_SPREAD) * bitangent[0];
    const dy =
      normal[1] +
      (ray & 1 ? RAY_SPREAD : -RAY_SPREAD) * tangent[1] +
      (ray & 2 ? RAY_SPREAD : -RAY_SPREAD) * bitangent[1];
    const dz =
      normal[2] +
      (ray & 1 ? RAY_SPREAD : -RAY_SPREAD) * tangent[2] +
      (ray & 2 ? RAY_SPREAD : -RAY_SPREAD) * bitangent[2];
    let unoccluded = 1;
    for (const probeDistanceM of OCCLUSION_PROBES_M) {
      unoccluded = Math.min(
        unoccluded,
        (distanceField(x + probeDistanceM * dx, y + probeDistanceM * dy, z + probeDistanceM * dz) +
          DISTANCE_FIELD_CELL_M / 2) /
          (RAY_SPREAD * probeDistanceM) +
          probeDistanceM,
      );
    }
    sum += unoccluded;
  }
  return sum / 4;
}

/** Returns the visible fraction of a light (soft shadow), from the minimum clearance along a sphere-traced ray. */
function computeLightVisibility(
  distanceField: DistanceField,
  [x, y, z]: Vec3,
  { position, radiusM }: PointLight,
  distanceM: number,
): number {
  let visibility = 1;
  for (let rayLengthM = DISTANCE_FIELD_CELL_M; rayLengthM < distanceM - radiusM && visibility > 0.05;) {
    const t = rayLengthM / distanceM;
    const clearanceM = distanceField(x + t * (position[0] - x), y + t * (position[1] - y), z + t * (position[2] - z));
    visibility = Math.min(visibility, clearanceM / (DISTANCE_FIELD_CELL_M + 0.8 * radiusM * t));
    rayLengthM += Math.max(DISTANCE_FIELD_CELL_M, 0.8 * clearanceM);
  }
  return smoothStep(0.05, 1, visibility);
}

/** Returns the RGB factors that scale the albedo of a Lambertian surface point to its image color. */
export function computeShading(
  point: Vec3,
  normal: Vec3,
  lights: readonly PointLight[],
  distanceField: DistanceField,
): number[] {
  const ambientFactor =
    (0.14 + 0.86 * computeAmbientOcclusion(distanceField, point, normal) ** 2.2) *
    (0.88 + 0.1 * normal[2] + 0.08 * normal[0]);
  const linear = AMBIENT.map((value) => value * ambientFactor);
  const rayOrigin = point.map((value, axis) => value + RAY_OFFSET_M * normal[axis]) as Vec3;
  for (const light of lights) {
    const x = light.position[0] - rayOrigin[0];
    const y = light.position[1] - rayOrigin[1];
    const z = light.position[2] - rayOrigin[2];
    const distanceM = Math.sqrt(x * x + y * y + z * z);
    const cosine = (x * normal[0] + y * normal[1] + z * normal[2]) / distanceM;
    const attenuation = cosine / (distanceM ** 2 + light.radiusM ** 2);
    const strength = attenuation - MIN_IRRADIANCE / light.power[0];
    if (strength <= 0) continue;
    const irradiance = strength * computeLightVisibility(distanceField, rayOrigin, light, distanceM);
    for (let channel = 0; channel < 3; channel++) linear[channel] += irradiance * light.power[channel];
  }
  // Camera response curve: exponential highlight compression, then gamma.
  return linear.map((value) => 1.12 * Math.sqrt(1 - Math.exp(-1.25 * value)));
}
