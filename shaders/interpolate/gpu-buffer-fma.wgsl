//! summary  Packed integers in a storage buffer, and FMA.
//! fidelity rounding
//! use      common
//! pass     main: width / GROUP_X, height / (4 * GROUP_Y)
//! tune     GROUP_X: 16, 32, 64
//! tune     GROUP_Y: 1, 2, 4

override GROUP_X: u32 = 32;
override GROUP_Y: u32 = 4;

@group(0) @binding(2) var<storage, read> image: array<u32>;

// Set from the input's type.
override bits: u32 = 8;

fn texel(x: u32, y: u32) -> f32 {
    let bit = (y * params.width + x) * bits;
    return f32((image[bit / 32] >> (bit % 32)) & ((1u << bits) - 1));
}

fn interpolate(at: vec2f) -> f32 {
    let near = vec2u(at);
    let far = min(near + 1, vec2(params.width, params.height) - 1);
    let left = vec2(texel(near.x, near.y), texel(near.x, far.y));
    let right = vec2(texel(far.x, near.y), texel(far.x, far.y));
    return blend(left, right, at - vec2f(near));
}

@compute @workgroup_size(GROUP_X, GROUP_Y)
fn main(@builtin(global_invocation_id) id: vec3u) {
    // Four rows a thread, so that four fetches are in flight at once.
    let at = vec2(id.x, 4 * id.y);
    store_column(at, vec4(
        interpolate(source(at)),
        interpolate(source(at + vec2(0, 1))),
        interpolate(source(at + vec2(0, 2))),
        interpolate(source(at + vec2(0, 3))),
    ));
}
