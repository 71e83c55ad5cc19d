// What a peer on OpenCV's C++ library needs to be a native variant. Include it once.
#pragma once

#include <algorithm>

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "kernelscope.h"

static void run(const ks_job *job);

// Shares the array's memory.
inline cv::Mat wrap(const ks_array *array, int type) {
    const size_t element_bytes = array->dtype == KS_U8 ? 1 : 4;
    return {int(array->shape[0]), int(array->shape[1]), type, array->data, array->row_stride * element_bytes};
}

// Many OpenCV calls use one thread, so they are spread over its pool by rows.
template <typename Work> void in_stripes(int rows, Work work) {
    cv::parallel_for_(cv::Range(0, rows), work, std::min(rows, cv::getNumThreads()));
}

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

int32_t kernelscope_run(ks_job *job) {
    if (cv::getNumThreads() != int(job->threads)) cv::setNumThreads(int(job->threads));
    run(job);
    return 0;
}
