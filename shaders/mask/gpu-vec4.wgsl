//! summary  Four pixels a thread, in sixteen-byte loads; the image is not read where all four are filled.
//! fidelity exact
//! use      common
//! pass     main: pixels / (4 * GROUP)
//! tune     GROUP: 64, 128, 256

override GROUP: u32 = 256;

// Buffers are padded to whole vec4s, so the last pixels need no code of their own.
@group(0) @binding(1) var<storage, read> image: array<vec4u>;
@group(0) @binding(2) var<storage, read> background: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> masked: array<vec4u>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = id.y * groups.x * GROUP + id.x;
    if 4 * index >= params.pixels {
        return;
    }
    let four = background[index];
    let keep = vec4(keeps(four.x), keeps(four.y), keeps(four.z), keeps(four.w));
    var blended = vec4(params.fill);
    if any(keep) {
        blended = select(blended, image[index], keep);
    }
    masked[index] = blended;
}
