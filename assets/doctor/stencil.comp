#version 450
layout(local_size_x = 16, local_size_y = 16) in;
layout(set = 0, binding = 0) readonly buffer Image { float image[]; };
layout(set = 0, binding = 1) buffer Sum { float sum[]; };
layout(set = 0, binding = 2) uniform Job { int width; int height; int image_stride; int radius; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (at.x >= width || at.y >= height) return;
    float total = 0.0;
    for (int dy = -radius; dy <= radius; dy++) {
        int row = clamp(at.y + dy, 0, height - 1) * image_stride;
        for (int dx = -radius; dx <= radius; dx++) total += image[row + clamp(at.x + dx, 0, width - 1)];
    }
    sum[at.y * width + at.x] = total;
}
