//! group 32, 8

__global__ void box(const float *image, float *sum, int width, int height, int image_stride, int radius) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float total = 0;
    for (int dy = -radius; dy <= radius; dy++) {
        const float *row = image + min(max(y + dy, 0), height - 1) * image_stride;
        for (int dx = -radius; dx <= radius; dx++) total += row[min(max(x + dx, 0), width - 1)];
    }
    sum[y * width + x] = total;
}
