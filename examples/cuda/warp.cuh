// What the two ways to interpolate share.
#pragma once

// Where output pixel (x, y) samples, clamped to the image.
__device__ float2 source(int x, int y, int width, int height, float2 origin, float2 step) {
    const float right = width - 1, bottom = height - 1;
    const float dx = x - 0.5f * right, dy = y - 0.5f * bottom;
    const float u = fmaf(dx, step.x, fmaf(dy, -step.y, origin.x));
    const float v = fmaf(dx, step.y, fmaf(dy, step.x, origin.y));
    return make_float2(fminf(fmaxf(u, 0.0f), right), fminf(fmaxf(v, 0.0f), bottom));
}
