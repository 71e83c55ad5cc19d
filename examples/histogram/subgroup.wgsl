//! summary The lanes of a subgroup that share its first lane's level add together, which helps on flat frames.
//! fidelity exact
//! pass main: width / 64, height

enable subgroups;

@group(0) @binding(0) var image: texture_2d<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
    let size = textureDimensions(image);
    let is_inside = id.x < size.x;
    let level = textureLoad(image, min(id.xy, size - 1), 0).r;
    let is_common = level == subgroupBroadcastFirst(level);
    let sharing = subgroupAdd(u32(is_inside && is_common));
    if lane == 0 {
        atomicAdd(&bins[level], sharing);
    } else if is_inside && !is_common {
        atomicAdd(&bins[level], 1u);
    }
}
