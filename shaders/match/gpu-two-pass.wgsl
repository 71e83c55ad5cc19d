//! summary  Count, prefix sum, and compare again to write. No atomics, and the order is fixed.
//! fidelity exact
//! use      common
//! counter  totals
//! scratch  starts: sets * 65
//! pass     count: sets
//! pass     scan: 1
//! pass     emit: sets

// First each set's start in the list; then, 64 to a set, each probe's start within its set.
@group(0) @binding(7) var<storage, read_write> starts: array<u32>;

var<workgroup> sums: array<u32, 256>;

// The sum of `value` over this thread and those before it.
fn running_total(lane: u32, lanes: u32, value: u32) -> u32 {
    var total = value;
    for (var reach = 1u; reach < lanes; reach *= 2) {
        sums[lane] = total;
        workgroupBarrier();
        if lane >= reach {
            total += sums[lane - reach];
        }
        workgroupBarrier();
    }
    return total;
}

@compute @workgroup_size(64)
fn count(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) own: u32) {
    let tile = set_of(group, groups);
    let candidates = candidates_for(tile, own);
    var found = 0u;
    for (var other = 0u; other < candidates; other++) {
        found += u32(is_match(tile, own, other));
    }
    let total = running_total(own, 64, found);
    if tile < params.sets {
        starts[params.sets + tile * 64 + own] = total - found;
        if own == 63 {
            starts[tile] = total;
        }
    }
}

// One workgroup does it all, because none may wait for another.
@compute @workgroup_size(256)
fn scan(@builtin(local_invocation_index) lane: u32) {
    let share = (params.sets + 255) / 256;
    let end = min((lane + 1) * share, params.sets);
    var found = 0u;
    for (var tile = lane * share; tile < end; tile++) {
        found += starts[tile];
    }
    var start = running_total(lane, 256, found) - found;
    for (var tile = lane * share; tile < end; tile++) {
        let in_tile = starts[tile];
        starts[tile] = start;
        start += in_tile;
    }
    if lane == 255 {
        atomicStore(&totals.rows, start);
    }
}

@compute @workgroup_size(64)
fn emit(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) own: u32) {
    let tile = set_of(group, groups);
    let candidates = candidates_for(tile, own);
    if candidates == 0 {
        return;
    }
    var row = starts[tile] + starts[params.sets + tile * 64 + own];
    for (var other = 0u; other < candidates; other++) {
        if is_match(tile, own, other) {
            put_pair(row, tile, own, other);
            row++;
        }
    }
}
