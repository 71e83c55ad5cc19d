//! summary `match` by bit sets of candidates, one for each angle and band of magnitudes.
/* A probe looks only at the candidates whose angles are within its tolerance and whose magnitudes
 * lie in a band that its tolerance touches. */
#include "kernelscope.h"

#include <stdlib.h>

enum { POINTS = 60, ANGLES = 256, BANDS = 256 };

typedef struct {
    uint32_t angle, magnitude;
} point;

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

const char *kernelscope_fidelity(void) { return "exact"; }

/* It pays no compare_cost, so race it only at the default of none. */
int32_t kernelscope_run(ks_job *job) {
    const ks_array *probe = ks_input(job, "probe");
    const point(*probes)[POINTS] = probe->data, (*candidates)[POINTS] = ks_input(job, "candidate")->data;
    const uint32_t *probe_counts = ks_input(job, "probe_count")->data;
    const uint32_t *candidate_counts = ks_input(job, "candidate_count")->data;
    const uint32_t turn = (uint32_t)ks_number(job, "angle_tolerance");
    const uint32_t gap = (uint32_t)ks_number(job, "magnitude_tolerance");
    ks_array *pairs = ks_output(job, "pairs");
    uint32_t(*restrict rows)[3] = pairs->data;
    const uint64_t sets = probe->shape[0], room = pairs->shape[0];
    /* A band is at least twice the tolerance wide, so a probe touches no more than two. Bands wrap round. */
    uint32_t shift = 0;
    while (1u << shift < 2 * gap) shift++;

    uint64_t count = 0, at[ANGLES] = {0}, in[BANDS] = {0}, below[ANGLES + 1] = {0};
    for (uint32_t set = 0; set < sets; set++) {
        const point *p = probes[set], *c = candidates[set];
        const uint32_t probe_count = probe_counts[set], candidate_count = candidate_counts[set];
        if (!probe_count || !candidate_count) continue;

        for (uint32_t j = 0; j < candidate_count; j++) {
            at[c[j].angle % ANGLES] |= 1ull << j;
            in[(c[j].magnitude >> shift) % BANDS] |= 1ull << j;
        }
        /* With running unions, a wide span of angles costs two look-ups. */
        if (turn > 2)
            for (uint32_t angle = 0; angle < ANGLES; angle++) below[angle + 1] = below[angle] | at[angle];

        /* The probes that may match, each with a bit for every candidate to try. */
        uint64_t masks[POINTS];
        uint32_t owners[POINTS], live = 0;
        for (uint32_t i = 0; i < probe_count; i++) {
            const uint32_t first = (p[i].angle - turn) % ANGLES, end = (p[i].angle + turn + 1) % ANGLES;
            uint64_t near = 0;
            if (turn == 1) near = at[first] | at[(first + 1) % ANGLES] | at[(first + 2) % ANGLES];
            else if (turn <= 2)
                for (uint32_t k = 0; k <= 2 * turn; k++) near |= at[(first + k) % ANGLES];
            else if (turn < ANGLES / 2) near = below[first] ^ below[end] ^ (end < first ? below[ANGLES] : 0);
            else near = below[ANGLES];
            near &= in[((p[i].magnitude - gap) >> shift) % BANDS] | in[((p[i].magnitude + gap) >> shift) % BANDS];
            masks[live] = near;
            owners[live] = i;
            live += near != 0;
        }
        for (uint32_t j = 0; j < candidate_count; j++)
            at[c[j].angle % ANGLES] = in[(c[j].magnitude >> shift) % BANDS] = 0;

        /* A row is written before it is known to match, and is kept by counting it. */
        for (uint32_t k = 0; k < live; k++) {
            const uint32_t i = owners[k];
            const int64_t magnitude = p[i].magnitude;
            uint64_t near = masks[k];
            do {
                const uint32_t j = (uint32_t)__builtin_ctzll(near);
                if (__builtin_expect(count < room, 1)) {
                    rows[count][0] = set;
                    rows[count][1] = i;
                    rows[count][2] = j;
                }
                count += llabs(c[j].magnitude - magnitude) <= gap;
            } while (near &= near - 1);
        }
    }
    if (count > room) return 1;
    pairs->shape[0] = count;
    return 0;
}
