//! summary The exhaustive search on buffers, eight bytes at a load.
//! define  BLOCK: block
//! group   GROUP
//! pass    search: blocks_x, blocks_y
//! tune    GROUP: 32, 64, 128, 256

#define GROUP 64
#define Frame __global const uchar *

uint row_sad(Frame current, Frame previous, int2 here, int2 there, int width) {
    ushort8 sums = 0;
    for (int part = 0; part < BLOCK / 8; part++) {
        const uchar8 a = vload8(part, current + here.y * width + here.x);
        const uchar8 b = vload8(part, previous + there.y * width + there.x);
        sums += convert_ushort8(max(a, b) - min(a, b));
    }
    const ushort4 halves = sums.lo + sums.hi;
    return halves.x + halves.y + halves.z + halves.w;
}

#include "motion.h"
