//! summary  tex2D's own filter, on a u8 or u16 texture.
//! fidelity approximate
//! bound    sampler
//! filter   image: linear
//! group    BLOCK_X, BLOCK_Y
//! tune     BLOCK_X: 16, 32, 64
//! tune     BLOCK_Y: 4, 8, 16

#include "warp.cuh"

#define BLOCK_X 32
#define BLOCK_Y 8

__global__ void interpolate(cudaTextureObject_t image, float *__restrict__ warped, int width, int height,
                            float origin_x, float origin_y, float step_cos, float step_sin, float peak) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float2 at = source(x, y, width, height, {origin_x, origin_y}, {step_cos, step_sin});
    warped[y * width + x] = peak * tex2D<float>(image, at.x + 0.5f, at.y + 0.5f);
}
