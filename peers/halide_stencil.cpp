//! summary `stencil` in Halide, as stencil_pipeline.py compiles it.
//! flags -std=c++17 -fvisibility=hidden -lpipelines -ldl
#include "halide_peer.h"
#include "stencil-pipelines.h"

const char *kernelscope_fidelity(void) { return "rounding"; }

static int run(const ks_job *job) {
    static constexpr decltype(&stencil_1) by_radius[] = {stencil_1, stencil_2, stencil_3, stencil_4,
                                                         stencil_5, stencil_6, stencil_7, stencil_8};
    const auto pipeline = by_radius[int(ks_number(job, "radius")) - 1];
    return pipeline(wrap<float>(ks_input(job, "image")), wrap<float>(ks_output(job, "sum")));
}
