//! summary The ceiling of arithmetic: twelve chains of multiply-adds a thread, all in registers.
//! group 256
//! pass arithmetic: lanes / 256

__kernel void arithmetic(__global float *sums, uint rounds) {
    size_t lane = get_global_id(0);
    float chains[12];
    for (int chain = 0; chain < 12; chain++) chains[chain] = 0.01f * (float)((lane + chain) & 31);
    for (uint round = 0; round < rounds; round++) {
        for (int chain = 0; chain < 12; chain++) chains[chain] = mad(chains[chain], chains[chain], -0.5f);
    }
    float sum = 0;
    for (int chain = 0; chain < 12; chain++) sum += chains[chain];
    sums[lane] = sum;
}
