//! summary A thread for each pixel, which reads an image and leaves the edge to the sampler.
//! define  RADIUS: radius
//! group   GROUP_X, GROUP_Y
//! tune    GROUP_X: 16, 32, 64
//! tune    GROUP_Y: 2, 4

#define GROUP_X 64
#define GROUP_Y 4

__kernel void box(__read_only image2d_t image, sampler_t nearest, __global float *sum, int width, int height) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= width || at.y >= height) return;
    float total = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++) total += read_imagef(image, nearest, at + (int2)(dx, dy)).x;
    sum[at.y * width + at.x] = total;
}
