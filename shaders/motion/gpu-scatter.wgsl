//! summary  A thread per pixel. Only a block's corner works, and scatters into the block arrays.
//! fidelity exact
//! use      common
//! pass     main: width / 16, height / 16

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2i(vec2(id.x, id.y + 16 * params.first_group_y));
    if all(pixel % block == vec2i()) && is_block(pixel / block) {
        store(pixel / block, search(pixel));
    }
}
