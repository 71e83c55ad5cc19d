#include "motion-pipelines.h"
#include "peer.h"

const char *kernelscope_fidelity(void) { return "exact"; }

static int run(const ks_job *job) {
    auto sad = wrap<uint32_t>(ks_output(job, "sad"));
    if (sad.number_of_elements() == 0) return 0;
    const auto pipeline = ks_number(job, "block") == 8 ? motion_8 : motion_16;
    return pipeline(wrap<uint8_t>(ks_input(job, "current")), wrap<uint8_t>(ks_input(job, "previous")),
                    int(ks_number(job, "range")), wrap<uint64_t>(ks_output(job, "vectors")), sad);
}
