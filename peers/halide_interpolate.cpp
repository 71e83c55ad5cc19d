//! summary `interpolate` in Halide, as interpolate_pipeline.py compiles it.
//! flags -std=c++17 -fvisibility=hidden -lpipelines -ldl
#include "interpolate-pipelines.h"
#include "halide_peer.h"

const char *kernelscope_fidelity(void) { return "rounding"; }

static int run(const ks_job *job) {
    const ks_array *image = ks_input(job, "image");
    const auto number = [&](const char *name) { return float(ks_number(job, name)); };
    const auto call = [&](auto pipeline, auto texels) {
        return pipeline(texels, number("origin_x"), number("origin_y"), number("step_cos"), number("step_sin"),
                        /* zero */ 0, wrap<float>(ks_output(job, "warped")));
    };
    return image->dtype == KS_U8 ? call(interpolate_8, wrap<uint8_t>(image))
                                 : call(interpolate_16, wrap<uint16_t>(image));
}
