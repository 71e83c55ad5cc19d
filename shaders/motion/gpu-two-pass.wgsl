//! summary  A thread per block, and one output a pass: the search runs twice.
//! fidelity exact
//! use      common
//! pass     find_vectors: blocks_x / 32, blocks_y
//! pass     find_sad: blocks_x / 32, blocks_y

@compute @workgroup_size(32)
fn find_vectors(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(vec2(id.x, id.y + params.first_group_y));
    if is_block(at) {
        vectors[at.y * params.blocks_x + at.x] = vector_of(search(at * block));
    }
}

@compute @workgroup_size(32)
fn find_sad(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(vec2(id.x, id.y + params.first_group_y));
    if is_block(at) {
        sad[at.y * params.blocks_x + at.x] = search(at * block) >> 15;
    }
}
