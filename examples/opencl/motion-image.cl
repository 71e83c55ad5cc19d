//! summary The exhaustive search on images, a texel at a fetch.
//! define  BLOCK: block
//! group   GROUP
//! pass    search: blocks_x, blocks_y
//! tune    GROUP: 32, 64, 128, 256

#define GROUP 64
#define Frame __read_only image2d_t

uint row_sad(Frame current, Frame previous, int2 here, int2 there, int width) {
    uint sum = 0;
    for (int x = 0; x < BLOCK; x++)
        sum += abs_diff(read_imageui(current, here + (int2)(x, 0)).x, read_imageui(previous, there + (int2)(x, 0)).x);
    return sum;
}

#include "motion.h"
