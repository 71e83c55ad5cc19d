//! summary `mask` in Halide, as mask_pipeline.py compiles it.
//! flags -std=c++17 -fvisibility=hidden -lpipelines -ldl
#include "mask-pipelines.h"
#include "halide_peer.h"

const char *kernelscope_fidelity(void) { return "exact"; }

static int run(const ks_job *job) {
    return mask(wrap<uint32_t>(ks_input(job, "image")), wrap<float>(ks_input(job, "background")),
                float(ks_number(job, "threshold")), uint32_t(ks_number(job, "fill")),
                wrap<uint32_t>(ks_output(job, "masked")));
}
