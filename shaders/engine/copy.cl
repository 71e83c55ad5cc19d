//! summary The copy that an OpenCL device's results are measured against: sixteen bytes a thread.
//! group 256
//! pass copy: quads / 256

__kernel void copy(__global const uint4 *restrict original, __global uint4 *restrict duplicate, uint quads) {
    size_t index = get_global_id(0);
    if (index < quads) duplicate[index] = original[index];
}
