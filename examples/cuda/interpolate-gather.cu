//! summary  tex2Dgather fetches the four integers, and FMA blends them.
//! fidelity rounding
//! define   BITS: bits
//! filter   image: nearest
//! group    BLOCK_X, BLOCK_Y
//! tune     BLOCK_X: 16, 32, 64
//! tune     BLOCK_Y: 4, 8, 16

#include "warp.cuh"

#define BLOCK_X 32
#define BLOCK_Y 8

#if BITS == 8
typedef uchar4 Texels;
#else
typedef ushort4 Texels;
#endif

__device__ float blend(float from, float to, float share) { return fmaf(share, to - from, from); }

__global__ void interpolate(cudaTextureObject_t image, float *__restrict__ warped, int width, int height,
                            float origin_x, float origin_y, float step_cos, float step_sin) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float2 at = source(x, y, width, height, {origin_x, origin_y}, {step_cos, step_sin});
    const float left = floorf(at.x), top = floorf(at.y);
    // Aiming where the four texels meet, the unit cannot round to others than floorf chose.
    const Texels texels = tex2Dgather<Texels>(image, left + 1.0f, top + 1.0f, 0);
    const float upper = blend(texels.w, texels.z, at.x - left), lower = blend(texels.x, texels.y, at.x - left);
    warped[y * width + x] = blend(upper, lower, at.y - top);
}
