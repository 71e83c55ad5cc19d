//! summary A thread for each pixel, which reads a buffer and clamps its own coordinates.
//! define  RADIUS: radius
//! group   GROUP_X, GROUP_Y
//! tune    GROUP_X: 16, 32, 64
//! tune    GROUP_Y: 2, 4

#define GROUP_X 64
#define GROUP_Y 4

__kernel void box(__global const float *restrict image, __global float *restrict sum, int width, int height,
                  int image_stride) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float total = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++) {
        __global const float *row = image + clamp(y + dy, 0, height - 1) * image_stride;
        for (int dx = -RADIUS; dx <= RADIUS; dx++) total += row[clamp(x + dx, 0, width - 1)];
    }
    sum[y * width + x] = total;
}
