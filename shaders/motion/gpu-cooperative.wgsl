//! summary  A workgroup per block: the window in workgroup memory as packed bytes, four
//! summary  candidates a thread at a time, and a reduction.
//! fidelity exact
//! use      common
//! pass     main: blocks_x, blocks_y
//! tune     GROUP: 32, 64, 128, 160, 256

override GROUP: i32 = 64;
override WORDS = block / 4;
override QUADS = (2 * range + 4) / 4;
override PITCH = QUADS + WORDS;
override WINDOW_LEN = PITCH * (2 * range + block);

var<workgroup> window: array<u32, WINDOW_LEN>;
var<workgroup> own: array<u32, 64>;
var<workgroup> winner: atomic<u32>;

// The SAD of four bytes against four neighbouring positions, without unpacking.
fn four_sads(word: u32, low: u32, high: u32) -> vec4u {
    let a = vec4(word);
    let b = vec4(low, (low >> 8) | (high << 24), (low >> 16) | (high << 16), (low >> 24) | (high << 8));
    // The mean of a and 255 - b has its top bit set just where a > b.
    let greater = ((a & ~b) + (((a ^ ~b) >> vec4(1u)) & vec4(0x7f7f7f7fu))) & vec4(0x80808080u);
    let swap = (a ^ b) & ((greater >> vec4(7u)) * 255);
    let bytes = (b ^ swap) - (a ^ swap);
    const ONES = 0x01010101u;
    return vec4(dot4U8Packed(bytes.x, ONES), dot4U8Packed(bytes.y, ONES), dot4U8Packed(bytes.z, ONES), dot4U8Packed(bytes.w, ONES));
}

fn row_sads(row: i32, start: i32) -> vec4u {
    let first = row * WORDS;
    var sums = four_sads(own[first], window[start], window[start + 1]) + four_sads(own[first + 1], window[start + 1], window[start + 2]);
    if block == 16 {
        sums += four_sads(own[first + 2], window[start + 2], window[start + 3]) + four_sads(own[first + 3], window[start + 3], window[start + 4]);
    }
    return sums;
}

// A word of the previous frame that may run off its end, where only unused bytes lie.
fn window_word(at: vec2i) -> u32 {
    let last = u32(params.width * params.height - 1) / 4;
    let offset = u32(at.y * params.width + at.x);
    return straddle(previous[min(offset / 4, last)], previous[min(offset / 4 + 1, last)], offset);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = vec2i(vec2(group.x, group.y + params.first_group_y));
    let corner = at * block;
    let least = least_vector(corner);
    let most = most_vector(corner);
    for (var index = i32(lane); index < WINDOW_LEN; index += GROUP) {
        window[index] = window_word(corner + least + vec2(4 * (index % PITCH), index / PITCH));
    }
    for (var index = i32(lane); index < WORDS * block; index += GROUP) {
        own[index] = current_word(u32((corner.y + index / WORDS) * params.width + corner.x + 4 * (index % WORDS)));
    }
    if lane == 0 {
        atomicStore(&winner, 0xffffffffu);
    }
    workgroupBarrier();

    var best = 0xffffffffu;
    for (var item = i32(lane); item < QUADS * (most.y - least.y + 1); item += GROUP) {
        let place = vec2(item % QUADS, item / QUADS);
        var costs = vec4u();
        for (var row = 0; row < block; row += 2) {
            let start = (place.y + row) * PITCH + place.x;
            costs += row_sads(row, start) + row_sads(row + 1, start + PITCH);
        }
        let first = least + vec2(4 * place.x, place.y);
        let keys = vec4(key_of(costs.x, first), key_of(costs.y, first + vec2(1, 0)), key_of(costs.z, first + vec2(2, 0)), key_of(costs.w, first + vec2(3, 0)));
        let allowed = select(vec4(best), keys, first.x + vec4(0, 1, 2, 3) <= vec4(most.x));
        best = min(best, min(min(allowed.x, allowed.y), min(allowed.z, allowed.w)));
    }
    atomicMin(&winner, best);
    workgroupBarrier();
    if lane == 0 {
        store(at, atomicLoad(&winner));
    }
}
