//! summary Every pixel adds to the bins in global memory.
//! fidelity exact

@group(0) @binding(0) var image: texture_2d<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(image)) {
        atomicAdd(&bins[textureLoad(image, id.xy, 0).r], 1u);
    }
}
