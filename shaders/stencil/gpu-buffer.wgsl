//! summary  A storage buffer, with each tap's offset computed by hand.
//! fidelity rounding
//! use      common
//! pass     main: width / GROUP_X, height / GROUP_Y
//! tune     GROUP_X: 8, 16, 32, 64
//! tune     GROUP_Y: 1, 2, 4

override GROUP_X: u32 = 64;
override GROUP_Y: u32 = 4;

@group(0) @binding(1) var<storage, read> image: array<f32>;
@group(0) @binding(2) var<storage, read_write> sum: array<f32>;

@compute @workgroup_size(GROUP_X, GROUP_Y)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(id.xy);
    if !inside(at) {
        return;
    }
    var total = 0.0;
    for (var dy = -radius; dy <= radius; dy++) {
        for (var dx = -radius; dx <= radius; dx++) {
            total += image[image_offset(at + vec2(dx, dy))];
        }
    }
    sum[at.y * params.width + at.x] = total;
}
