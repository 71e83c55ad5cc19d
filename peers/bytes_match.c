//! summary `match` by AVX2 compares of angles as bytes and of magnitudes as words.
#include "kernelscope.h"

#include <immintrin.h>
#include <stdlib.h>

enum { POINTS = 60 };

typedef struct {
    uint32_t angle, magnitude;
} point;

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

const char *kernelscope_fidelity(void) { return "exact"; }

static inline __m256i load(const point *low, const point *high) {
    return _mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
}

/* Splits two runs of eight points into words of angles and of magnitudes, one run in each half.
 * Of the high run, only the first `length` points are read. */
static inline void split(const point *low, const point *high, int length, __m256i *angles, __m256i *magnitudes) {
    const point *rest = high + length - 4;
    const __m256i first = _mm256_packs_epi32(load(low, high), load(low + 2, high + 2));
    const __m256i second = _mm256_packs_epi32(load(low + 4, rest), load(low + 6, rest + 2));
    const __m256i byte = _mm256_set1_epi32(255);
    *angles = _mm256_packus_epi32(_mm256_and_si256(first, byte), _mm256_and_si256(second, byte));
    *magnitudes = _mm256_packus_epi32(_mm256_srli_epi32(first, 16), _mm256_srli_epi32(second, 16));
}

/* Whether every magnitude of both sets is below 2^15, as those of an 8-bit image are. */
static inline int fit_words(const point *a, const point *b) {
    __m256i all = _mm256_setzero_si256();
    for (int i = 0; i < POINTS; i += 4) {
        all = _mm256_or_si256(all, _mm256_loadu_si256((const __m256i *)(a + i)));
        all = _mm256_or_si256(all, _mm256_loadu_si256((const __m256i *)(b + i)));
    }
    return _mm256_testz_si256(all, _mm256_set1_epi32(-32768));
}

/* Those of the candidates in `mask` whose magnitudes are near the probe's, at full width. */
static uint64_t sift(uint64_t mask, const point *candidates, int64_t magnitude, int64_t gap) {
    for (int j = 0; j < POINTS; j++)
        if (llabs(candidates[j].magnitude - magnitude) > gap) mask &= ~(1ull << j);
    return mask;
}

/* It pays no compare_cost, so race it only at the default of none. */
int32_t kernelscope_run(ks_job *job) {
    const ks_array *probe = ks_input(job, "probe");
    const point(*probes)[POINTS] = probe->data, (*candidates)[POINTS] = ks_input(job, "candidate")->data;
    const uint32_t *probe_counts = ks_input(job, "probe_count")->data;
    const uint32_t *candidate_counts = ks_input(job, "candidate_count")->data;
    const int turn = (int)ks_number(job, "angle_tolerance"), gap = (int)ks_number(job, "magnitude_tolerance");
    ks_array *pairs = ks_output(job, "pairs");
    uint32_t(*restrict rows)[3] = pairs->data;
    const uint64_t sets = probe->shape[0], room = pairs->shape[0];
    /* A value is near when value - (probe - tolerance), unsigned, is at most twice the tolerance. Adding
     * half the type's span to both sides lets one signed compare tell. */
    const int reach = gap < 32767 ? gap : 32767;
    const __m256i angle_span = _mm256_set1_epi8((char)((turn < 128 ? 2 * turn : 255) - 128));
    const __m256i angle_bias = _mm256_set1_epi8((char)(turn - 128));
    const __m256i magnitude_bias = _mm256_set1_epi16((short)(reach - 32768));

    uint64_t count = 0;
    for (uint32_t set = 0; set < sets; set++) {
        const uint32_t probe_count = probe_counts[set];
        const uint64_t present = (1ull << candidate_counts[set]) - 1;
        if (!probe_count || !present) continue;
        /* Where words are too narrow, their compare lets everything through and `sift` decides. */
        const int narrow = fit_words(probes[set], candidates[set]);
        const __m256i magnitude_span = _mm256_set1_epi16((short)(narrow ? 2 * reach - 32768 : 32767));

        /* Packing works within each half of a vector, so the runs are chosen to come out in order. */
        __m256i angles[2], magnitudes[2][2];
        for (int half = 0; half < 2; half++) {
            const point *c = candidates[set] + 32 * half;
            __m256i words[2];
            for (int k = 0; k < 2; k++) {
                split(c + 8 * k, c + 8 * k + 16, half && k ? 4 : 8, &words[k], &magnitudes[half][k]);
                magnitudes[half][k] = _mm256_add_epi16(magnitudes[half][k], magnitude_bias);
            }
            angles[half] = _mm256_add_epi8(_mm256_packus_epi16(words[0], words[1]), angle_bias);
        }

        /* The probes that match anything, each with a bit for every match. An owner is the start of a row. */
        uint64_t masks[POINTS], owners[POINTS], live = 0, total = 0;
        for (uint32_t i = 0; i < probe_count; i++) {
            const __m256i angle = _mm256_set1_epi8((char)probes[set][i].angle);
            const __m256i magnitude = _mm256_set1_epi16((short)probes[set][i].magnitude);
            uint64_t far = 0;
            for (int half = 0; half < 2; half++) {
                const __m256i turned = _mm256_cmpgt_epi8(_mm256_sub_epi8(angles[half], angle), angle_span);
                const __m256i apart = _mm256_packs_epi16(
                    _mm256_cmpgt_epi16(_mm256_sub_epi16(magnitudes[half][0], magnitude), magnitude_span),
                    _mm256_cmpgt_epi16(_mm256_sub_epi16(magnitudes[half][1], magnitude), magnitude_span));
                far |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_or_si256(turned, apart)) << 32 * half;
            }
            uint64_t near = present & ~far;
            if (!narrow) near = sift(near, candidates[set], probes[set][i].magnitude, gap);
            masks[live] = near;
            owners[live] = (uint64_t)i << 32 | set;
            live += near != 0;
            total += (uint64_t)__builtin_popcountll(near);
        }
        if (total > room - count) return 1;

        /* Each round takes one pair from every probe that has any left, so no branch hangs on one mask. */
        while (live) {
            uint64_t kept = 0;
            for (uint64_t k = 0; k < live; k++, count++) {
                const uint64_t mask = masks[k], owner = owners[k], rest = mask & (mask - 1);
                memcpy(rows[count], &owner, sizeof owner);
                rows[count][2] = (uint32_t)__builtin_ctzll(mask);
                masks[kept] = rest;
                owners[kept] = owner;
                kept += rest != 0;
            }
            live = kept;
        }
    }
    pairs->shape[0] = count;
    return 0;
}
