//! summary  A tile of 4×4 outputs a thread, in sixteen-byte loads and stores. At radius 1 it has no loop.
//! fidelity rounding
//! use      common
//! pass     main: width / (4 * GROUP_X), height / (4 * GROUP_Y)
//! tune     GROUP_X: 16, 32, 64
//! tune     GROUP_Y: 1, 2, 4

override GROUP_X: u32 = 32;
override GROUP_Y: u32 = 4;

@group(0) @binding(1) var<storage, read> image: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> sum: array<vec4f>;

// The four pixels from 4 * x on, where those beyond an end of the row repeat it.
fn quad(x: i32, row_start: i32) -> vec4f {
    let last = (params.width >> 2) - 1;
    let four = image[row_start + clamp(x, 0, last)];
    return select(select(four, four.xxxx, x < 0), four.wwww, x > last);
}

// The taps from one to `reach` pixels left of the quad `left_of`, and as far right of `right_of`.
fn wings(left: vec4f, left_of: vec4f, right_of: vec4f, right: vec4f, reach: i32) -> vec4f {
    var total = vec4(left.w, left_of.xyz) + vec4(right_of.yzw, right.x);
    if reach >= 2 {
        total += vec4(left.zw, left_of.xy) + vec4(right_of.zw, right.xy);
    }
    if reach >= 3 {
        total += vec4(left.yzw, left_of.x) + vec4(right_of.w, right.xyz);
    }
    if reach >= 4 {
        total += left + right;
    }
    return total;
}

fn across(x: i32, y: i32) -> vec4f {
    let row_start = clamp(y, 0, params.height - 1) * (params.image_stride >> 2);
    let left = quad(x - 1, row_start);
    let own = image[row_start + x];
    let right = quad(x + 1, row_start);
    var total = own + wings(left, own, own, right, radius);
    if radius > 4 {
        total += wings(quad(x - 2, row_start), left, right, quad(x + 2, row_start), radius - 4);
    }
    return total;
}

fn store(x: i32, y: i32, total: vec4f) {
    if y < params.height {
        sum[y * (params.width >> 2) + x] = total;
    }
}

// Row sums are shared between outputs but never subtracted again, which would break the bound.
fn tile(x: i32, y: i32) {
    let first = across(x, y - radius);
    let second = across(x, y - radius + 1);
    let third = across(x, y - radius + 2);
    var middle = vec4f();
    if radius > 1 {
        for (var dy = 3 - radius; dy <= radius; dy++) {
            middle += across(x, y + dy);
        }
    }
    let third_last = across(x, y + radius + 1);
    let second_last = across(x, y + radius + 2);
    let last = across(x, y + radius + 3);
    let upper = middle + second + third;
    let lower = middle + third_last + second_last;
    store(x, y, upper + first);
    store(x, y + 1, upper + third_last);
    store(x, y + 2, lower + third);
    store(x, y + 3, lower + last);
}

fn one_output(index: i32) -> f32 {
    let at = vec2(index % params.width, index / params.width);
    var total = 0.0;
    for (var dy = -radius; dy <= radius; dy++) {
        for (var dx = -radius; dx <= radius; dx++) {
            let offset = image_offset(at + vec2(dx, dy));
            total += image[offset >> 2][offset & 3];
        }
    }
    return total;
}

@compute @workgroup_size(GROUP_X, GROUP_Y)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let top = 4 * i32(id.y);
    if !inside(vec2(4 * x, top)) {
        return;
    }
    if ((params.width | params.image_stride) & 3) == 0 {
        tile(x, top);
        return;
    }
    // Rows that are not whole quads: the output is taken as one long row, a tap at a time.
    for (var y = top; y < top + 4; y++) {
        let first = 4 * (y * ((params.width + 3) >> 2) + x);
        if first < params.width * params.height {
            sum[first >> 2] = vec4(one_output(first), one_output(first + 1), one_output(first + 2), one_output(first + 3));
        }
    }
}
