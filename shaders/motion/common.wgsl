struct Params {
    width: i32,
    height: i32,
    blocks_x: i32,
    blocks_y: i32,
    // Asking for this lets the engine split a long pass; add it to the workgroup's y.
    first_group_y: u32,
}

override block: i32 = 16;
override range: i32 = 16;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> current: array<u32>;
@group(0) @binding(2) var<storage, read> previous: array<u32>;
@group(0) @binding(3) var<storage, read_write> vectors: array<vec2i>;
@group(0) @binding(4) var<storage, read_write> sad: array<u32>;

// From the top: the SAD, |dx| + |dy|, dy, and whether dx is positive. The least key wins, by
// exactly the tie rule.
fn key_of(cost: u32, vector: vec2i) -> u32 {
    return (cost << 15) | u32(((abs(vector.x) + abs(vector.y)) << 8) | ((vector.y + 32) << 1)) | u32(vector.x > 0);
}

fn vector_of(key: u32) -> vec2i {
    let dy = i32((key >> 1) & 127) - 32;
    let across = i32((key >> 8) & 127) - abs(dy);
    return vec2(select(-across, across, (key & 1) == 1), dy);
}

fn is_block(at: vec2i) -> bool {
    return at.x < params.blocks_x && at.y < params.blocks_y;
}

fn store(at: vec2i, key: u32) {
    vectors[at.y * params.blocks_x + at.x] = vector_of(key);
    sad[at.y * params.blocks_x + at.x] = key >> 15;
}

fn least_vector(corner: vec2i) -> vec2i {
    return max(vec2(-range), -corner);
}

fn most_vector(corner: vec2i) -> vec2i {
    return min(vec2(range), vec2(params.width, params.height) - block - corner);
}

// Four bytes from any offset, out of the two words that hold them.
fn straddle(low: u32, high: u32, offset: u32) -> u32 {
    let shift = 8 * (offset & 3);
    return (low >> shift) | ((high << 1) << (31 - shift));
}

fn current_word(offset: u32) -> u32 {
    return straddle(current[offset / 4], current[(offset + 3) / 4], offset);
}

fn previous_word(offset: u32) -> u32 {
    return straddle(previous[offset / 4], previous[(offset + 3) / 4], offset);
}

fn word_sad(here: u32, there: u32) -> u32 {
    let a = unpack4xU8(current_word(here));
    let b = unpack4xU8(previous_word(there));
    return dot(max(a, b) - min(a, b), vec4(1u));
}

fn row_sad(here: u32, there: u32) -> u32 {
    var total = word_sad(here, there) + word_sad(here + 4, there + 4);
    if block == 16 {
        total += word_sad(here + 8, there + 8) + word_sad(here + 12, there + 12);
    }
    return total;
}

// One thread's search of a whole window. Two rows go in each turn of the inner loop, because
// Mesa's software driver ends an invocation's loops after 65,535 turns in all.
fn search(corner: vec2i) -> u32 {
    let least = least_vector(corner);
    let most = most_vector(corner);
    let width = u32(params.width);
    var best = 0xffffffffu;
    for (var dy = least.y; dy <= most.y; dy++) {
        for (var dx = least.x; dx <= most.x; dx++) {
            var cost = 0u;
            for (var y = corner.y; y < corner.y + block; y += 2) {
                let here = u32(y * params.width + corner.x);
                let there = u32((y + dy) * params.width + corner.x + dx);
                cost += row_sad(here, there) + row_sad(here + width, there + width);
            }
            best = min(best, key_of(cost, vec2(dx, dy)));
        }
    }
    return best;
}
