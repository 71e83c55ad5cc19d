//! summary  The linear sampler on an R8Unorm or R16Unorm texture.
//! fidelity approximate
//! bound    sampler
//! use      common
//! pass     main: width / GROUP_X, height / (4 * GROUP_Y)
//! tune     GROUP_X: 16, 32, 64
//! tune     GROUP_Y: 1, 2, 4

override GROUP_X: u32 = 32;
override GROUP_Y: u32 = 4;

@group(0) @binding(2) var image: texture_2d<f32>;
@group(0) @binding(3) var linear: sampler;

fn interpolate(at: vec2f) -> f32 {
    return textureSampleLevel(image, linear, (at + 0.5) / size(), 0.0).r * params.peak;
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
