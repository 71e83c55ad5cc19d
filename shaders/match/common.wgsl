struct Params {
    sets: u32,
    capacity: u32,
    angle_tolerance: u32,
    magnitude_tolerance: u32,
    slots: u32,
    round_key: u32,
    multiplier: u32,
    multiplier_inverse: u32,
}

// `rows` goes on counting past the capacity, so that the engine knows how far to grow the list.
struct Totals { rows: atomic<u32>, lost: atomic<u32> }

const POINTS = 60u;
override compare_cost: u32 = 0;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> probe: array<vec2u>;
@group(0) @binding(2) var<storage, read> candidate: array<vec2u>;
@group(0) @binding(3) var<storage, read> probe_count: array<u32>;
@group(0) @binding(4) var<storage, read> candidate_count: array<u32>;
@group(0) @binding(5) var<storage, read_write> pairs: array<u32>;
@group(0) @binding(6) var<storage, read_write> totals: Totals;

// One workgroup of 64 takes a set, with a thread for each probe.
fn set_of(group: vec3u, groups: vec3u) -> u32 {
    return group.y * groups.x + group.x;
}

// How many candidates this thread has to try: none if it has no probe.
fn candidates_for(tile: u32, own: u32) -> u32 {
    if tile >= params.sets {
        return 0;
    }
    return select(0, candidate_count[tile], own < probe_count[tile]);
}

fn is_match(tile: u32, own: u32, other: u32) -> bool {
    let a = probe[tile * POINTS + own];
    let b = candidate[tile * POINTS + other];
    var turn = b.x - a.x;
    for (var round = 0u; round < compare_cost; round++) {
        turn = (turn ^ params.round_key) * params.multiplier;
        turn ^= turn >> 16;
    }
    for (var round = 0u; round < compare_cost; round++) {
        turn = ((turn ^ (turn >> 16)) * params.multiplier_inverse) ^ params.round_key;
    }
    let aligned = ((turn + params.angle_tolerance) & 255) <= 2 * params.angle_tolerance;
    return aligned & (max(a.y, b.y) - min(a.y, b.y) <= params.magnitude_tolerance);
}

fn put_pair(row: u32, tile: u32, own: u32, other: u32) {
    if row < params.capacity {
        pairs[3 * row] = tile;
        pairs[3 * row + 1] = own;
        pairs[3 * row + 2] = other;
    }
}

var<workgroup> group_rows: atomic<u32>;
var<workgroup> group_start: u32;

// Reserves `count` rows for this thread with one global atomic for the whole workgroup.
// Every thread of the workgroup must call it.
fn reserve(own: u32, count: u32) -> u32 {
    if own == 0 {
        atomicStore(&group_rows, 0);
    }
    workgroupBarrier();
    let offset = atomicAdd(&group_rows, count);
    workgroupBarrier();
    if own == 0 {
        group_start = atomicAdd(&totals.rows, atomicLoad(&group_rows));
    }
    workgroupBarrier();
    return group_start + offset;
}
