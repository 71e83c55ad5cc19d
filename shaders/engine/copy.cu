//! summary The copy that a CUDA device's results are measured against: sixteen bytes a thread.
//! group 256
//! pass copy: quads / 256

__global__ void copy(const uint4 *__restrict__ original, uint4 *__restrict__ duplicate, unsigned quads) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < quads) duplicate[index] = original[index];
}
