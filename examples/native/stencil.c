/* A native stencil variant:
 *   cc -O3 -shared -fPIC -Iassets examples/native/stencil.c -o stencil.so
 *   kernelscope bench stencil --variants cpu-bound,./stencil.so
 */
#include "kernelscope.h"

static long clamp(long at, long length) { return at < 0 ? 0 : at >= length ? length - 1 : at; }

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

const char *kernelscope_fidelity(void) { return "rounding"; }

int32_t kernelscope_run(ks_job *job) {
    const ks_array *image = ks_input(job, "image");
    ks_array *sum = ks_output(job, "sum");
    if (!image || !sum) return 1;
    const long height = image->shape[0], width = image->shape[1], radius = ks_number(job, "radius");

    for (long y = 0; y < height; y++) {
        float *out = (float *)sum->data + y * sum->row_stride;
        for (long x = 0; x < width; x++) out[x] = 0;
        for (long dy = -radius; dy <= radius; dy++) {
            const float *row = (const float *)image->data + clamp(y + dy, height) * image->row_stride;
            for (long dx = -radius; dx <= radius; dx++)
                for (long x = 0; x < width; x++) out[x] += row[clamp(x + dx, width)];
        }
    }
    return 0;
}
