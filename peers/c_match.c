/* The loop that one would write first, left to the compiler. */
#include "kernelscope.h"

enum { POINTS = 60 };

typedef struct {
    uint32_t angle, magnitude;
} point;

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

const char *kernelscope_fidelity(void) { return "exact"; }

/* It pays no compare_cost, so race it only at the default of none. */
int32_t kernelscope_run(ks_job *job) {
    const ks_array *probe = ks_input(job, "probe");
    const point *probes = probe->data, *candidates = ks_input(job, "candidate")->data;
    const uint32_t *probe_counts = ks_input(job, "probe_count")->data;
    const uint32_t *candidate_counts = ks_input(job, "candidate_count")->data;
    const uint32_t angle_tolerance = (uint32_t)ks_number(job, "angle_tolerance");
    const uint32_t magnitude_tolerance = (uint32_t)ks_number(job, "magnitude_tolerance");
    ks_array *pairs = ks_output(job, "pairs");
    uint32_t(*restrict rows)[3] = pairs->data;
    const uint64_t sets = probe->shape[0], room = pairs->shape[0];

    uint64_t count = 0;
    for (uint32_t set = 0; set < sets; set++) {
        for (uint32_t i = 0; i < probe_counts[set]; i++) {
            const point p = probes[set * POINTS + i];
            for (uint32_t j = 0; j < candidate_counts[set]; j++) {
                const point c = candidates[set * POINTS + j];
                const uint32_t turn = (c.angle - p.angle + angle_tolerance) & 255;
                const uint32_t gap =
                    c.magnitude > p.magnitude ? c.magnitude - p.magnitude : p.magnitude - c.magnitude;
                if (turn <= 2 * angle_tolerance && gap <= magnitude_tolerance) {
                    if (count == room) return 1;
                    rows[count][0] = set;
                    rows[count][1] = i;
                    rows[count][2] = j;
                    count++;
                }
            }
        }
    }
    pairs->shape[0] = count;
    return 0;
}
