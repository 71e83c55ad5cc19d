//! summary Each workgroup counts in its own memory, and adds its bins once.
//! fidelity exact
//! pass main: width / 16, height / (16 * ROWS)
//! tune ROWS: 1, 4, 16

// How many pixels each thread counts.
override ROWS: u32 = 4;

@group(0) @binding(0) var image: texture_2d<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

var<workgroup> own: array<atomic<u32>, 256>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) bin: u32) {
    for (var row = 0u; row < ROWS; row++) {
        let at = vec2(id.x, id.y * ROWS + row);
        if all(at < textureDimensions(image)) {
            atomicAdd(&own[textureLoad(image, at, 0).r], 1u);
        }
    }
    workgroupBarrier();
    let count = atomicLoad(&own[bin]);
    if count > 0 {
        atomicAdd(&bins[bin], count);
    }
}
