//! summary  Each thread slides its window down a column, four outputs at a time.
//! fidelity rounding
//! use      common
//! pass     main: width / GROUP_X, height / (4 * STEPS * GROUP_Y)
//! tune     GROUP_X: 32, 64, 128
//! tune     GROUP_Y: 1, 2
//! tune     STEPS: 1, 2, 4

override GROUP_X: u32 = 128;
override GROUP_Y: u32 = 1;
override STEPS: i32 = 2;

@group(0) @binding(1) var<storage, read> image: array<f32>;
@group(0) @binding(2) var<storage, read_write> sum: array<f32>;

fn across(x: i32, y: i32) -> f32 {
    var total = image[image_offset(vec2(x - 1, y))] + image[image_offset(vec2(x, y))] + image[image_offset(vec2(x + 1, y))];
    for (var dx = 2; dx <= radius; dx++) {
        total += image[image_offset(vec2(x - dx, y))] + image[image_offset(vec2(x + dx, y))];
    }
    return total;
}

fn store(x: i32, y: i32, total: f32) {
    if y < params.height {
        sum[y * params.width + x] = total;
    }
}

// Row sums are shared between outputs but never subtracted again, which would break the bound.
@compute @workgroup_size(GROUP_X, GROUP_Y)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let top = i32(id.y) * 4 * STEPS;
    if !inside(vec2(x, top)) {
        return;
    }
    var upper = vec2(across(x, top - radius), across(x, top - radius + 1));
    for (var step = 0; step < STEPS; step++) {
        let y = top + 4 * step;
        let third = across(x, y - radius + 2);
        var middle = 0.0;
        for (var dy = 3 - radius; dy <= radius; dy++) {
            middle += across(x, y + dy);
        }
        let lower = vec3(across(x, y + radius + 1), across(x, y + radius + 2), across(x, y + radius + 3));

        store(x, y, middle + upper.x + upper.y + third);
        store(x, y + 1, middle + upper.y + third + lower.x);
        store(x, y + 2, middle + third + lower.x + lower.y);
        store(x, y + 3, middle + lower.x + lower.y + lower.z);

        if radius == 1 {
            upper = lower.yz;
        } else if step + 1 < STEPS {
            upper = vec2(across(x, y + 4 - radius), across(x, y + 5 - radius));
        }
    }
}
