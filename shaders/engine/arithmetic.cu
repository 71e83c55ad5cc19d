//! summary The ceiling of arithmetic: twelve chains of multiply-adds a thread, all in registers.
//! group 256
//! pass arithmetic: lanes / 256

__global__ void arithmetic(float *sums, unsigned rounds) {
    unsigned lane = blockIdx.x * blockDim.x + threadIdx.x;
    float chains[12];
    for (int chain = 0; chain < 12; chain++) chains[chain] = 0.01f * (float)((lane + chain) & 31);
    for (unsigned round = 0; round < rounds; round++) {
        for (int chain = 0; chain < 12; chain++) chains[chain] = fmaf(chains[chain], chains[chain], -0.5f);
    }
    float sum = 0;
    for (int chain = 0; chain < 12; chain++) sum += chains[chain];
    sums[lane] = sum;
}
