// What a Halide peer needs to be a native variant. Include it once.
// These calls are so short that from Python they would take over 3% longer.
#pragma once

#include <HalideBuffer.h>

#include "kernelscope.h"

static int run(const ks_job *job);

// Shares the array's memory. A pixel's channels together make one `Pixel`.
template <typename Pixel> auto wrap(const ks_array *array) {
    const halide_dimension_t shape[] = {{0, int(array->shape[1]), 1},
                                        {0, int(array->shape[0]), int(array->row_stride / array->shape[2])}};
    return Halide::Runtime::Buffer<Pixel, 2>(static_cast<Pixel *>(array->data), 2, shape);
}

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

int32_t kernelscope_run(ks_job *job) {
    halide_set_num_threads(int(job->threads));
    return run(job);
}
