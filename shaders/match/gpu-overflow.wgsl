//! summary  A few slots a probe, an atomic overflow buffer, then a merge.
//! fidelity exact
//! use      common
//! counter  totals
//! scratch  held: sets * 60 * (slots + 1)
//! scratch  overflow: capacity
//! pass     search: sets
//! pass     merge_overflow: capacity / 256
//! pass     merge_slots: sets

// For each probe, its count and then its slots.
@group(0) @binding(7) var<storage, read_write> held: array<u32>;
// The probe's index among all sets, then six bits of candidate.
@group(0) @binding(8) var<storage, read_write> overflow: array<u32>;

@compute @workgroup_size(64)
fn search(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) own: u32) {
    let tile = set_of(group, groups);
    if tile >= params.sets || own >= POINTS {
        return;
    }
    let base = (tile * POINTS + own) * (params.slots + 1);
    let candidates = candidates_for(tile, own);
    var count = 0u;
    for (var other = 0u; other < candidates; other++) {
        if !is_match(tile, own, other) {
            continue;
        }
        if count < params.slots {
            count++;
            held[base + count] = other;
        } else {
            let row = atomicAdd(&totals.rows, 1);
            if row < params.capacity {
                overflow[row] = (tile * POINTS + own) * 64 + other;
            }
        }
    }
    held[base] = count;
}

@compute @workgroup_size(256)
fn merge_overflow(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let row = id.y * groups.x * 256 + id.x;
    if row < min(atomicLoad(&totals.rows), params.capacity) {
        let pair = overflow[row];
        put_pair(row, pair / 64 / POINTS, pair / 64 % POINTS, pair % 64);
    }
}

@compute @workgroup_size(64)
fn merge_slots(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) own: u32) {
    let tile = set_of(group, groups);
    let base = (tile * POINTS + own) * (params.slots + 1);
    var count = 0u;
    if tile < params.sets && own < POINTS {
        count = held[base];
    }
    let start = reserve(own, count);
    for (var slot = 0u; slot < count; slot++) {
        put_pair(start + slot, tile, own, held[base + 1 + slot]);
    }
}
