// Samples between the centres of a texture's two texels. With STEPS a power of two, every
// coordinate is exact in f32, so all the error is the sampler's.

override STEPS: u32;

@group(0) @binding(0) var texels: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x <= STEPS {
        let fraction = ldexp(f32(id.x), -i32(firstTrailingBit(STEPS)));
        results[id.x] = textureSampleLevel(texels, linear, vec2(0.25 + 0.5 * fraction, 0.5), 0.0).r;
    }
}
