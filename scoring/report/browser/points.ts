// The shaders and geometry that render a packed cloud.
import { BufferGeometry, InterleavedBuffer, InterleavedBufferAttribute, Points, ShaderMaterial, Vector3 } from 'three';
import { POINT_LAYOUT, LABEL_VERDICT, type CloudView, type ReportData } from './data.js';

export const COLOR_MODES = ['labels', 'errors', 'distance'] as const;
export type ColorMode = (typeof COLOR_MODES)[number];

export const COLORS = {
  unscored: [105, 110, 118],
  correct: [86, 160, 222],
  incorrect: [255, 94, 58],
  near: [60, 110, 200],
  middle: [245, 235, 190],
  far: [230, 50, 40],
};
export const MAX_COLORED_DISTANCE_MM = 100;
const LABEL_ID_COUNT = 41;

const toGlslColor = (color: number[]) => `vec3(${color.join()}) / 255.`;

const VERTEX_SHADER = `
attribute vec3 pointAttributes;
uniform vec3 palette[${LABEL_ID_COUNT}];
uniform int mode, selectedClassId;
uniform float spacingM, focalPx, ceilingM;
uniform bool cullsBackFaces;
varying vec3 shadedColor;

vec3 getColor(int label, int verdict, float distanceMm) {
  if (mode == ${COLOR_MODES.indexOf('labels')}) return palette[label];
  if (mode == ${COLOR_MODES.indexOf('errors')})
    return verdict == ${LABEL_VERDICT.correct} ? ${toGlslColor(COLORS.correct)} : verdict == ${LABEL_VERDICT.incorrect} ? ${toGlslColor(COLORS.incorrect)} : ${toGlslColor(COLORS.unscored)};
  if (distanceMm < 0.) return ${toGlslColor(COLORS.unscored)};
  float t = 2. * min(distanceMm / ${MAX_COLORED_DISTANCE_MM}., 1.);
  return t < 1. ? mix(${toGlslColor(COLORS.near)}, ${toGlslColor(COLORS.middle)}, t) : mix(${toGlslColor(COLORS.middle)}, ${toGlslColor(COLORS.far)}, t - 1.);
}

void main() {
  vec4 world = modelMatrix * vec4(position, 1.);
  vec4 viewPosition = viewMatrix * world;
  vec3 viewNormal = mat3(viewMatrix) * normal;
  bool hasNormal = length(viewNormal) > .5;
  float light = hasNormal ? .55 + .45 * abs(dot(viewNormal, normalize(vec3(.3, .7, .65)))) : .9;
  bool isDim = selectedClassId >= 0 && int(pointAttributes.x) != selectedClassId;
  shadedColor = light * (isDim ? vec3(.2, .215, .24) : getColor(int(pointAttributes.x), int(pointAttributes.y), pointAttributes.z - 1.));
  bool isHidden = world.z > ceilingM || (cullsBackFaces && hasNormal && dot(viewNormal, normalize(viewPosition.xyz)) > .1);
  gl_Position = isHidden ? vec4(2., 2., 2., 1.) : projectionMatrix * viewPosition;
  gl_PointSize = clamp(1.7 * spacingM * focalPx / -viewPosition.z, 1.5, 40.);
}`;

const FRAGMENT_SHADER = `
varying vec3 shadedColor;
void main() {
  if (length(gl_PointCoord - .5) > .55) discard;
  gl_FragColor = vec4(shadedColor, 1.);
}`;

export function createPointMaterial(classes: ReportData['classes']) {
  const palette = Array.from({ length: LABEL_ID_COUNT }, (_, id) =>
    new Vector3()
      .fromArray(classes.find((labelClass) => labelClass.id === id)?.color ?? COLORS.unscored)
      .divideScalar(255),
  );
  const uniforms = {
    palette: { value: palette },
    mode: { value: 0 },
    selectedClassId: { value: -1 },
    spacingM: { value: 0 },
    focalPx: { value: 0 },
    ceilingM: { value: 0 },
    cullsBackFaces: { value: true },
  };
  return {
    uniforms,
    material: new ShaderMaterial({ uniforms, vertexShader: VERTEX_SHADER, fragmentShader: FRAGMENT_SHADER }),
  };
}

export interface RenderedCloud {
  readonly points: Points;
  readonly spacingM: number;
  readonly labels: ReadonlySet<number>;
  /** A sample of the points, for computing the bounding box. */
  readonly sampleM: readonly Vector3[];
}

export function unpackCloudView(
  { base64, cornerM, stepM, areaM2 }: CloudView,
  material: ShaderMaterial,
): RenderedCloud {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const count = bytes.length / POINT_LAYOUT.bytes;
  const createAttribute = (array: Uint8Array | Int8Array | Uint16Array, offset: number, isNormalized = false) =>
    new InterleavedBufferAttribute(
      new InterleavedBuffer(array, POINT_LAYOUT.bytes / array.BYTES_PER_ELEMENT),
      3,
      offset,
      isNormalized,
    );
  const quantizedPositions = createAttribute(new Uint16Array(bytes.buffer), 0);
  const geometry = new BufferGeometry()
    .setAttribute('position', quantizedPositions)
    .setAttribute('normal', createAttribute(new Int8Array(bytes.buffer), POINT_LAYOUT.normal, true))
    .setAttribute('pointAttributes', createAttribute(bytes, POINT_LAYOUT.label));
  const points = new Points(geometry, material);
  points.position.fromArray(cornerM);
  points.scale.setScalar(stepM);
  const sampleM = Array.from({ length: Math.min(count, 2000) }, (_, index) =>
    new Vector3().fromBufferAttribute(quantizedPositions, index).multiplyScalar(stepM).add(points.position),
  );
  const labels = new Set(bytes.filter((_, index) => index % POINT_LAYOUT.bytes === POINT_LAYOUT.label));
  return { points, spacingM: Math.sqrt(areaM2 / count), labels, sampleM };
}
