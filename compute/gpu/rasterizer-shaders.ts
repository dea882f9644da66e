import tgpu, { d, std } from 'typegpu';

/**
 * Near clipping distance. The reversed-z depth buffer holds `NEAR_PLANE_M / z`, which keeps full precision at any
 * range.
 */
export const NEAR_PLANE_M = 0.05;

/** The texture index and the class id are packed into `ids`, because each attribute costs time on a software driver. */
const Vertex = d.unstruct({ position: d.float32x3, uv: d.float32x2, color: d.unorm8x4, ids: d.uint32 });
export const vertexLayout = tgpu.vertexLayout(d.disarrayOf(Vertex));

/** `clipFromMesh` matrices at the readout times of the middle and the last image row, for a rolling shutter. */
export const Projection = d.struct({ middle: d.mat4x4f, last: d.mat4x4f });
export const projectionLayout = tgpu.bindGroupLayout({ projection: { uniform: Projection } });

export const drawLayout = tgpu.bindGroupLayout({
  images: { texture: d.texture2dArray(d.f32) },
  filtering: { sampler: 'filtering' },
});

const varyings = { uv: d.vec2f, color: d.vec3f, ids: d.interpolate('flat', d.u32) };

export const projectVertex = tgpu.vertexFn({
  in: { position: d.vec3f, uv: d.vec2f, color: d.vec4f, ids: d.u32 },
  out: { clip: d.builtin.position, ...varyings },
})((vertex) => {
  'use gpu';
  const middle = std.mul(projectionLayout.$.projection.middle, d.vec4f(vertex.position, 1));
  const last = std.mul(projectionLayout.$.projection.last, d.vec4f(vertex.position, 1));
  const readoutFraction = std.clamp(-middle.y / std.max(middle.w, NEAR_PLANE_M), -1.2, 1.2);
  const clip = std.add(middle, std.mul(std.sub(last, middle), readoutFraction));
  return { clip, uv: vertex.uv, color: vertex.color.xyz, ids: vertex.ids };
});

export const shadeFragment = tgpu.fragmentFn({ in: varyings, out: d.vec4f })((fragment) => {
  'use gpu';
  const texel = std.textureSample(drawLayout.$.images, drawLayout.$.filtering, fragment.uv, fragment.ids >>> 16);
  return d.vec4f(std.mul(texel.xyz, fragment.color), 1);
});

export const writeLabelFragment = tgpu.fragmentFn({ in: varyings, out: d.vec4u })((fragment) => {
  'use gpu';
  return d.vec4u(fragment.ids & 0xffff);
});
