//! summary  120 slots a set and a count. What does not fit is lost.
//! fidelity flawed
//! use      common
//! counter  totals
//! scratch  fixed: sets * 120
//! scratch  filled_slots: sets cleared
//! pass     search: sets
//! pass     merge: sets

const SLOTS = 120u;

@group(0) @binding(7) var<storage, read_write> fixed: array<u32>;
@group(0) @binding(8) var<storage, read_write> filled_slots: array<atomic<u32>>;

@compute @workgroup_size(64)
fn search(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) own: u32) {
    let tile = set_of(group, groups);
    let candidates = candidates_for(tile, own);
    for (var other = 0u; other < candidates; other++) {
        if is_match(tile, own, other) {
            let slot = atomicAdd(&filled_slots[tile], 1);
            // The flaw: there is no else.
            if slot < SLOTS {
                fixed[tile * SLOTS + slot] = own * 64 + other;
            }
        }
    }
}

@compute @workgroup_size(SLOTS)
fn merge(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) slot: u32) {
    let tile = set_of(group, groups);
    var found = 0u;
    if tile < params.sets {
        found = atomicLoad(&filled_slots[tile]);
    }
    let row = reserve(slot, u32(slot < found));
    if slot < found {
        let pair = fixed[tile * SLOTS + slot];
        put_pair(row, tile, pair / 64, pair % 64);
    }
    if slot == 0 && found > SLOTS {
        atomicAdd(&totals.lost, found - SLOTS);
    }
}
