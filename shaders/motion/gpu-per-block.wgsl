//! summary  A thread per block, so no lane is idle; both outputs at once.
//! fidelity exact
//! use      common
//! pass     main: blocks_x / GROUP, blocks_y
//! tune     GROUP: 8, 16, 32, 64

override GROUP: u32 = 32;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(vec2(id.x, id.y + params.first_group_y));
    if is_block(at) {
        store(at, search(at * block));
    }
}
