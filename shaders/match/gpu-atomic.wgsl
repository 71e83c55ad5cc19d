//! summary  One atomic add for each pair.
//! fidelity exact
//! use      common
//! counter  totals
//! pass     main: sets

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) own: u32) {
    let tile = set_of(group, groups);
    let candidates = candidates_for(tile, own);
    for (var other = 0u; other < candidates; other++) {
        if is_match(tile, own, other) {
            put_pair(atomicAdd(&totals.rows, 1), tile, own, other);
        }
    }
}
