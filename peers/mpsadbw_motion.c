//! summary `motion` by an exact search with AVX2's mpsadbw, which skips what cell sums or partial sums rule out.
//! flags -fopenmp
#include "kernelscope.h"

#include <immintrin.h>
#include <stddef.h>
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

/* The sum of the 8×8 cell that starts at each pixel of the previous frame. */
static uint16_t *cells;

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

const char *kernelscope_fidelity(void) { return "exact"; }

INLINE int least(int a, int b) { return a < b ? a : b; }

/* The lesser of the best key and this vector's. Keys sort by SAD, then length, then dy, then dx. */
INLINE uint64_t better(uint64_t best, int sad, int dx, int dy) {
    const uint64_t key = (uint64_t)sad << 24 | (uint64_t)((abs(dx) + abs(dy)) << 16 | (dy + 32) << 8 | (dx + 32));
    return key < best ? key : best;
}

/* Some bytes of a row in the low half, and of the row below it in the high half. */
INLINE __m256i two_rows(const uint8_t *at, ptrdiff_t stride, int bytes) {
    const __m128i *upper = (const __m128i *)at, *lower = (const __m128i *)(at + stride);
    return bytes == 16 ? _mm256_loadu2_m128i(lower, upper)
                       : _mm256_set_m128i(_mm_loadl_epi64(lower), _mm_loadl_epi64(upper));
}

INLINE __m128i fold(__m256i sums) {
    return _mm_add_epi16(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
}

INLINE uint64_t try_one(uint64_t best, const __m256i *rows, const uint8_t *origin, ptrdiff_t stride, int block,
                        int dx, int dy) {
    const uint8_t *at = origin + dy * stride + dx;
    __m256i sums = _mm256_setzero_si256();
    for (int row = 0; row < block; row += 2)
        sums = _mm256_add_epi16(sums, _mm256_sad_epu8(two_rows(at + row * stride, stride, block), rows[row / 2]));
    const __m128i halves = fold(sums);
    return better(best, _mm_cvtsi128_si32(halves) + _mm_extract_epi16(halves, 4), dx, dy);
}

/* Tries dx to dx + 7, and leaves off halfway if all have lost. It reads one byte beyond the last of those blocks. */
INLINE uint64_t try_eight(uint64_t best, const __m256i *rows, const uint8_t *origin, ptrdiff_t stride, int block,
                          int dx, int dy) {
    const uint8_t *at = origin + dy * stride + dx;
    __m256i sums = _mm256_setzero_si256();
    int sad = 0;
#pragma GCC unroll 8
    for (int row = 0; row < block; row += 2) {
        /* Each mpsadbw slides four pixels of the block along the previous frame. */
        const __m256i c = rows[row / 2], left = two_rows(at + row * stride, stride, 16);
        __m256i part = _mm256_add_epi16(_mm256_mpsadbw_epu8(left, c, 000), _mm256_mpsadbw_epu8(left, c, 055));
        if (block == 16) {
            const __m256i right = two_rows(at + row * stride + 8, stride, 16);
            part = _mm256_add_epi16(part, _mm256_mpsadbw_epu8(right, c, 022));
            part = _mm256_add_epi16(part, _mm256_mpsadbw_epu8(right, c, 077));
        }
        sums = _mm256_add_epi16(sums, part);
        if ((row + 2) % (block / 2)) continue;
        sad = _mm_extract_epi16(_mm_minpos_epu16(fold(sums)), 0);
        if (sad > (int)(best >> 24)) return best;
    }
    unsigned ties = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi16(fold(sums), _mm_set1_epi16((short)sad))) & 0x5555;
    for (; ties; ties &= ties - 1) best = better(best, sad, dx + __builtin_ctz(ties) / 2, dy);
    return best;
}

/* Makes one row of `cells`. */
static void sum_cells(const uint8_t *restrict at, ptrdiff_t stride, int width, uint16_t *restrict sums) {
    uint16_t columns[width];
    for (int x = 0; x < width; x++) {
        uint16_t sum = 0;
        for (int row = 0; row < 8; row++) sum += at[row * stride + x];
        columns[x] = sum;
    }
    for (int x = 0; x + 8 <= width; x++) {
        uint16_t sum = 0;
        for (int k = 0; k < 8; k++) sum += columns[x + k];
        sums[x] = sum;
    }
}

/* Lists each dy at which one of `lanes` offsets may still win, since no SAD is below the differences of its
 * four cells' sums. A vector holds the left cells of eight offsets and then the right cells. */
INLINE int shortlist(uint64_t best, const __m256i own[2], const uint16_t *at, ptrdiff_t stride, int lanes, int top,
                     int bottom, int *listed) {
    const __m128i limit = _mm_set1_epi16((short)(best >> 24));
    int count = 0;
    for (int dy = top; dy <= bottom; dy++) {
        const __m256i upper = _mm256_sub_epi16(own[0], _mm256_loadu_si256((const __m256i *)(at + dy * stride)));
        const __m256i lower = _mm256_sub_epi16(own[1], _mm256_loadu_si256((const __m256i *)(at + (dy + 8) * stride)));
        const __m128i bounds = fold(_mm256_add_epi16(_mm256_abs_epi16(upper), _mm256_abs_epi16(lower)));
        const int live = _mm_movemask_epi8(_mm_cmpeq_epi16(_mm_min_epu16(bounds, limit), bounds));
        listed[count] = dy;
        count += (live & ((1 << 2 * lanes) - 1)) != 0;
    }
    return count;
}

/* Searches one row of blocks. It is inlined so that `block` and `sifts` are constants. */
INLINE void search(const ks_array *current, const ks_array *previous, int block, int sifts, int range, int y,
                   int32_t (*vectors)[2], uint32_t *sads) {
    const int height = (int)current->shape[0], width = (int)current->shape[1];
    const ptrdiff_t stride = (ptrdiff_t)previous->row_stride, own_stride = (ptrdiff_t)current->row_stride;
    int last_dx = 0, last_dy = 0;
    for (int x = 0; x + block <= width; x += block) {
        const uint8_t *own = (const uint8_t *)current->data + y * own_stride + x;
        const uint8_t *origin = (const uint8_t *)previous->data + y * stride + x;
        __m256i rows[8], own_cells[2] = {0};
        for (int row = 0; row < block; row += 2) {
            rows[row / 2] = two_rows(own + row * own_stride, own_stride, block);
            own_cells[row / 8] += _mm256_sad_epu8(rows[row / 2], _mm256_setzero_si256());
        }
        for (int k = 0; k < 2; k++) {
            const __m128i both = fold(own_cells[k]);
            own_cells[k] = _mm256_set_m128i(_mm_broadcastw_epi16(_mm_srli_si128(both, 8)), _mm_broadcastw_epi16(both));
        }

        /* The zero vector and the last block's give a first bound. Nothing longer beats a SAD of zero. */
        uint64_t best = try_one(UINT64_MAX, rows, origin, stride, block, 0, 0);
        best = try_one(best, rows, origin, stride, block, least(last_dx, width - block - x), last_dy);
        const int reach = best >> 24 ? range : least(range, (int)(best >> 16 & 255));
        const int left = -least(reach, x), right = least(reach, width - block - x);
        const int top = -least(reach, y), bottom = least(reach, height - block - y);

        /* The frame's last pixel has no byte after it, so no group of eight may end on it. */
        const int end = right + (x + right + block < width || y + bottom + block < height);
        for (int dx = left, lanes; dx <= right; dx += lanes) {
            /* A last group overlaps the one before it, unless so few offsets remain that psadbw is quicker. */
            lanes = end - left >= 8 && end - dx > 3 ? 8 : 1;
            if (lanes == 8) dx = least(dx, end - 8);
            int listed[65], count = bottom - top + 1;
            const uint16_t *at = cells + (ptrdiff_t)y * width + x + dx;
            if (sifts) count = shortlist(best, own_cells, at, width, lanes, top, bottom, listed);
            if (lanes == 8)
                for (int k = 0; k < count; k++)
                    best = try_eight(best, rows, origin, stride, block, dx, sifts ? listed[k] : top + k);
            else
                for (int k = 0; k < count; k++)
                    best = try_one(best, rows, origin, stride, block, dx, sifts ? listed[k] : top + k);
        }

        vectors[x / block][0] = last_dx = (int)(best & 255) - 32;
        vectors[x / block][1] = last_dy = (int)(best >> 8 & 255) - 32;
        sads[x / block] = (uint32_t)(best >> 24);
    }
}

int32_t kernelscope_setup(ks_job *job) {
    const ks_array *previous = ks_input(job, "previous");
    free(cells);
    cells = calloc(previous->shape[0] * previous->shape[1] + 16, sizeof *cells);
    return cells == NULL;
}

int32_t kernelscope_run(ks_job *job) {
    const ks_array *current = ks_input(job, "current"), *previous = ks_input(job, "previous");
    const int block = (int)ks_number(job, "block"), range = (int)ks_number(job, "range");
    int32_t(*vectors)[2] = ks_output(job, "vectors")->data;
    uint32_t *sads = ks_output(job, "sad")->data;
    const int height = (int)current->shape[0], width = (int)current->shape[1];
    const ptrdiff_t stride = (ptrdiff_t)previous->row_stride;
    if (width < block) return 0;
    /* The cells repay their making only for large blocks and a wide search. */
    const int sifts = block == 16 && range >= 8;

#pragma omp parallel num_threads(job->threads)
    {
        if (sifts) {
#pragma omp for schedule(dynamic, 32)
            for (ptrdiff_t y = 0; y < height - 7; y++)
                sum_cells((const uint8_t *)previous->data + y * stride, stride, width, cells + y * width);
        }
#pragma omp for schedule(dynamic) nowait
        for (int row = 0; row < height / block; row++) {
            const int first = row * (width / block);
            if (sifts) search(current, previous, 16, 1, range, row * 16, vectors + first, sads + first);
            else if (block == 16) search(current, previous, 16, 0, range, row * 16, vectors + first, sads + first);
            else search(current, previous, 8, 0, range, row * 8, vectors + first, sads + first);
        }
    }
    return 0;
}
