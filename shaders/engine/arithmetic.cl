//! summary The ceiling of arithmetic: twelve chains of multiply-adds a thread, all in registers.
//! group 256
//! pass arithmetic: lanes / 256

// A GPU fills its vectors with threads. A CPU's driver may not, so there each thread has vectors, and fewer rounds.
#if defined(__AVX512F__)
#define WIDTH 16
#define VALUE float16
#define PLACES (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#elif defined(__x86_64__) || defined(__aarch64__)
#define WIDTH 8
#define VALUE float8
#define PLACES (float8)(0, 1, 2, 3, 4, 5, 6, 7)
#else
#define WIDTH 1
#define VALUE float
#define PLACES 0.0f
#endif

__kernel void arithmetic(__global float *sums, uint rounds) {
    size_t lane = get_global_id(0);
    VALUE chains[12];
    VALUE first = 0.01f * (PLACES + (float)(lane & 15));
#pragma unroll
    for (int chain = 0; chain < 12; chain++) chains[chain] = first + 0.01f * chain;
    for (uint round = 0; round < rounds / WIDTH; round++) {
#pragma unroll
        for (int chain = 0; chain < 12; chain++) chains[chain] = chains[chain] * chains[chain] - 0.5f;
    }
    union { VALUE whole; float parts[WIDTH]; } sum = {chains[0]};
#pragma unroll
    for (int chain = 1; chain < 12; chain++) sum.whole += chains[chain];
    float total = 0;
    for (int part = 0; part < WIDTH; part++) total += sum.parts[part];
    sums[lane] = total;
}
