// The search that motion-buffer.cl and motion-image.cl share: a group for each block, whose threads
// divide the vectors among them. The includer defines Frame and row_sad first.

// From the top: the SAD, |dx| + |dy|, dy, and whether dx is positive. The least key wins, by the tie rule.
uint key_of(uint cost, int2 vector) {
    return cost << 15 | (abs(vector.x) + abs(vector.y)) << 8 | (vector.y + 32) << 1 | (vector.x > 0);
}

int2 vector_of(uint key) {
    const int dy = (int)(key >> 1 & 127) - 32, across = (int)(key >> 8 & 127) - (int)abs(dy);
    return (int2)(key & 1 ? across : -across, dy);
}

__kernel void search(Frame current, Frame previous, __global int2 *vectors, __global uint *sad, int width,
                     int height, int range) {
    __local uint best;
    const int own = get_local_id(0);
    const int2 corner = BLOCK * (int2)(get_group_id(0), get_group_id(1));
    const int2 least = max((int2)(-range), -corner);
    const int2 count = min((int2)(range), (int2)(width, height) - BLOCK - corner) - least + 1;
    if (own == 0) best = UINT_MAX;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint own_best = UINT_MAX;
    for (int index = own; index < count.x * count.y; index += get_local_size(0)) {
        const int2 vector = least + (int2)(index % count.x, index / count.x);
        uint cost = 0;
        for (int y = 0; y < BLOCK; y++)
            cost += row_sad(current, previous, corner + (int2)(0, y), corner + vector + (int2)(0, y), width);
        own_best = min(own_best, key_of(cost, vector));
    }
    atomic_min(&best, own_best);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (own == 0) {
        const int block = get_group_id(1) * get_num_groups(0) + get_group_id(0);
        vectors[block] = vector_of(best);
        sad[block] = best >> 15;
    }
}
