//! summary  A workgroup per block, which skips every vector that sums of 8×8 cells prove cannot win.
//! fidelity exact
//! use      common
//! scratch  cell_sums: width * height
//! pass     sum_cells: width / 64, height / 8
//! pass     main: blocks_x, blocks_y
//! tune     GROUP: 32, 64, 128

override GROUP: u32 = 64;
override SIDE = u32(block);
override WORDS = SIDE / 4;
override SPAN = 2 * u32(range) + 1;
// Odd, so that the rows of the window begin in different banks.
override PITCH = ((SPAN + 3) / 4 + WORDS) | 1;
override WINDOW_LEN = PITCH * (SPAN - 1 + SIDE);
// Vectors are sifted this many at a time, which is all of them up to a range of 16.
override BATCH = min(SPAN * SPAN, 1089);

const NO_KEY = 0xffffffffu;
const ONES = 0x01010101u;

// Of the previous frame's 8×8 pixels from each place on.
@group(0) @binding(5) var<storage, read_write> cell_sums: array<u32>;

var<workgroup> window: array<u32, WINDOW_LEN>;
var<workgroup> own: array<u32, 64>;
var<workgroup> own_cells: array<atomic<u32>, 4>;
var<workgroup> survivors: array<u32, BATCH>;
var<workgroup> survivor_count: atomic<u32>;
var<workgroup> likeliest: atomic<u32>;
var<workgroup> guess_sads: array<atomic<u32>, 2>;
var<workgroup> winner: atomic<u32>;

// A word of the previous frame that may run off its end, where only unused bytes lie.
fn window_word(offset: u32) -> u32 {
    let last = u32(params.width * params.height - 1) >> 2;
    return straddle(previous[min(offset >> 2, last)], previous[min((offset >> 2) + 1, last)], offset);
}

fn eight_across(offset: u32) -> u32 {
    return dot4U8Packed(window_word(offset), ONES) + dot4U8Packed(window_word(offset + 4), ONES);
}

fn four_rows(offset: u32) -> vec4u {
    let width = u32(params.width);
    return vec4(eight_across(offset), eight_across(offset + width), eight_across(offset + 2 * width), eight_across(offset + 3 * width));
}

// Stores four sums down a column, each of which is the one above with a row's change, and returns the next.
fn slide(at: vec2u, first: u32, changes: vec4u) -> u32 {
    let sums = first + vec4(0, changes.x, changes.x + changes.y, changes.x + changes.y + changes.z);
    let width = u32(params.width);
    let rows_left = params.height - i32(at.y);
    let start = at.y * width + at.x;
    if rows_left > 0 { cell_sums[start] = sums.x; }
    if rows_left > 1 { cell_sums[start + width] = sums.y; }
    if rows_left > 2 { cell_sums[start + 2 * width] = sums.z; }
    if rows_left > 3 { cell_sums[start + 3 * width] = sums.w; }
    return sums.w + changes.w;
}

@compute @workgroup_size(64)
fn sum_cells(@builtin(global_invocation_id) id: vec3u) {
    let width = u32(params.width);
    let at = vec2(id.x, 8 * (id.y + params.first_group_y));
    if at.x >= width {
        return;
    }
    let start = at.y * width + at.x;
    let upper = four_rows(start);
    let lower = four_rows(start + 4 * width);
    let fifth = slide(at, dot(upper + lower, vec4(1u)), four_rows(start + 8 * width) - upper);
    _ = slide(at + vec2(0, 4), fifth, four_rows(start + 12 * width) - lower);
}

fn distance_between(a: u32, b: u32) -> u32 {
    return max(a, b) - min(a, b);
}

// A key that the vector's true one cannot be less than, or none if the vector is not allowed.
fn least_key(corner: vec2i, cells: vec4u, index: u32) -> u32 {
    let vector = least_vector(corner) + vec2i(vec2(index % SPAN, index / SPAN));
    if any(vector > most_vector(corner)) {
        return NO_KEY;
    }
    let start = (corner.y + vector.y) * params.width + corner.x + vector.x;
    var bound = distance_between(cells.x, cell_sums[start]);
    if block == 16 {
        let below = start + 8 * params.width;
        bound += distance_between(cells.y, cell_sums[start + 8]) + distance_between(cells.z, cell_sums[below]) + distance_between(cells.w, cell_sums[below + 8]);
    }
    return key_of(bound, vector);
}

// Of four bytes, without unpacking them.
fn packed_sad(a: u32, b: u32) -> u32 {
    // The mean of a and 255 - b has its top bit set just where a > b.
    let greater = ((a & ~b) + (((a ^ ~b) >> 1) & 0x7f7f7f7fu)) & 0x80808080u;
    let swap = (a ^ b) & ((greater >> 7) * 255);
    return dot4U8Packed((b ^ swap) - (a ^ swap), ONES);
}

// One word of the block against the window, at a `place` that counts from the least vector.
fn word_cost(place: vec2u, row: u32, word: u32) -> u32 {
    let start = (place.y + row) * PITCH + (place.x >> 2) + word;
    return packed_sad(own[row * WORDS + word], straddle(window[start], window[start + 1], place.x));
}

fn row_cost(place: vec2u, row: u32) -> u32 {
    var cost = word_cost(place, row, 0) + word_cost(place, row, 1);
    if block == 16 {
        cost += word_cost(place, row, 2) + word_cost(place, row, 3);
    }
    return cost;
}

// Written out, so that there is no loop for wgpu to bound.
fn eight_rows_cost(place: vec2u, row: u32) -> u32 {
    return row_cost(place, row) + row_cost(place, row + 1) + row_cost(place, row + 2) + row_cost(place, row + 3)
        + row_cost(place, row + 4) + row_cost(place, row + 5) + row_cost(place, row + 6) + row_cost(place, row + 7);
}

fn load_block(corner: vec2i, lane: u32) {
    if lane == 0 {
        atomicStore(&own_cells[0], 0);
        atomicStore(&own_cells[1], 0);
        atomicStore(&own_cells[2], 0);
        atomicStore(&own_cells[3], 0);
        atomicStore(&guess_sads[0], 0);
        atomicStore(&guess_sads[1], 0);
        atomicStore(&likeliest, NO_KEY);
        atomicStore(&winner, NO_KEY);
    }
    workgroupBarrier();
    let width = u32(params.width);
    let first = vec2u(corner + least_vector(corner));
    for (var index = lane; index < WINDOW_LEN; index += GROUP) {
        window[index] = window_word((first.y + index / PITCH) * width + first.x + 4 * (index % PITCH));
    }
    for (var index = lane; index < WORDS * SIDE; index += GROUP) {
        let at = vec2(index % WORDS, index / WORDS);
        let word = current_word((u32(corner.y) + at.y) * width + u32(corner.x) + 4 * at.x);
        own[index] = word;
        atomicAdd(&own_cells[2 * (at.y >> 3) + (at.x >> 1)], dot4U8Packed(word, ONES));
    }
    workgroupBarrier();
}

// The better of standing still and the vector with the least bound, which is usually the answer.
fn first_guess(corner: vec2i, cells: vec4u, lane: u32) -> u32 {
    var least = NO_KEY;
    for (var index = lane; index < SPAN * SPAN; index += GROUP) {
        least = min(least, least_key(corner, cells, index));
    }
    atomicMin(&likeliest, least);
    workgroupBarrier();
    let guess = vector_of(atomicLoad(&likeliest));
    for (var index = lane; index < WORDS * SIDE; index += GROUP) {
        atomicAdd(&guess_sads[0], word_cost(vec2u(-least_vector(corner)), index / WORDS, index % WORDS));
        atomicAdd(&guess_sads[1], word_cost(vec2u(guess - least_vector(corner)), index / WORDS, index % WORDS));
    }
    workgroupBarrier();
    return min(key_of(atomicLoad(&guess_sads[0]), vec2i()), key_of(atomicLoad(&guess_sads[1]), guess));
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = vec2i(vec2(group.x, group.y + params.first_group_y));
    let corner = at * block;
    load_block(corner, lane);
    let cells = vec4(atomicLoad(&own_cells[0]), atomicLoad(&own_cells[1]), atomicLoad(&own_cells[2]), atomicLoad(&own_cells[3]));
    var best = first_guess(corner, cells, lane);

    for (var batch = 0u; batch < SPAN * SPAN; batch += BATCH) {
        if lane == 0 {
            atomicStore(&survivor_count, 0);
        }
        workgroupBarrier();
        for (var index = batch + lane; index < min(batch + BATCH, SPAN * SPAN); index += GROUP) {
            let key = least_key(corner, cells, index);
            if key < best {
                survivors[atomicAdd(&survivor_count, 1)] = key;
            }
        }
        workgroupBarrier();
        let count = atomicLoad(&survivor_count);
        for (var index = lane; index < count; index += GROUP) {
            let vector = vector_of(survivors[index]);
            let place = vec2u(vector - least_vector(corner));
            var cost = eight_rows_cost(place, 0);
            if block == 16 && key_of(cost, vector) < best {
                cost += eight_rows_cost(place, 8);
            }
            best = min(best, key_of(cost, vector));
        }
        atomicMin(&winner, best);
        workgroupBarrier();
        best = atomicLoad(&winner);
    }
    if lane == 0 {
        store(at, best);
    }
}
