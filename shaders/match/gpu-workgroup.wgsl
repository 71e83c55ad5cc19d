//! summary  Matches wait as bits in registers, and one atomic add reserves rows for the workgroup.
//! fidelity exact
//! use      common
//! counter  totals
//! pass     main: sets

fn match_bits(tile: u32, own: u32, first: u32, end: u32) -> u32 {
    var bits = 0u;
    for (var other = first; other < end; other++) {
        bits |= u32(is_match(tile, own, other)) << (other - first);
    }
    return bits;
}

fn put_bits(start: u32, tile: u32, own: u32, first: u32, bits: u32) {
    var row = start;
    for (var rest = bits; rest != 0; rest &= rest - 1) {
        put_pair(row, tile, own, first + firstTrailingBit(rest));
        row++;
    }
}

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) own: u32) {
    let tile = set_of(group, groups);
    let candidates = candidates_for(tile, own);
    let low = match_bits(tile, own, 0, min(candidates, 32));
    let high = match_bits(tile, own, 32, candidates);
    let start = reserve(own, countOneBits(low) + countOneBits(high));
    put_bits(start, tile, own, 0, low);
    put_bits(start + countOneBits(low), tile, own, 32, high);
}
