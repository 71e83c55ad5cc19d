//! summary  A thread per pixel. A block's corner writes at its own position in a frame-sized
//! summary  array, and a second pass, which is counted, collects the corners.
//! fidelity exact
//! use      common
//! scratch  frame: width * height
//! pass     main: width / 16, height / 16
//! pass     collect: blocks_x / 8, blocks_y / 8

@group(0) @binding(5) var<storage, read_write> frame: array<u32>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2i(vec2(id.x, id.y + 16 * params.first_group_y));
    if all(pixel % block == vec2i()) && is_block(pixel / block) {
        frame[pixel.y * params.width + pixel.x] = search(pixel);
    }
}

@compute @workgroup_size(8, 8)
fn collect(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(vec2(id.x, id.y + 8 * params.first_group_y));
    if is_block(at) {
        store(at, frame[(at.y * params.width + at.x) * block]);
    }
}
