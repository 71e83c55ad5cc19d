//! summary Every tap of the square window.

struct Params { width: i32, height: i32, sigma: f32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var<storage, read_write> blurred: array<f32>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(id.xy);
    let last = vec2(params.width, params.height) - 1;
    if any(at > last) {
        return;
    }
    let radius = i32(ceil(3.0 * params.sigma));
    var sums = vec2f();
    for (var dy = -radius; dy <= radius; dy++) {
        for (var dx = -radius; dx <= radius; dx++) {
            let weight = exp(-f32(dx * dx + dy * dy) / (2.0 * params.sigma * params.sigma));
            sums += weight * vec2(textureLoad(image, clamp(at + vec2(dx, dy), vec2i(), last), 0).r, 1.0);
        }
    }
    blurred[at.y * params.width + at.x] = sums.x / sums.y;
}
