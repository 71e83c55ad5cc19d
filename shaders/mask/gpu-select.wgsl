//! summary  One pixel a thread, with a select.
//! fidelity exact
//! use      common
//! pass     main: pixels / GROUP
//! tune     GROUP: 64, 128, 256

override GROUP: u32 = 256;

@group(0) @binding(1) var<storage, read> image: array<u32>;
@group(0) @binding(2) var<storage, read> background: array<u32>;
@group(0) @binding(3) var<storage, read_write> masked: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = id.y * groups.x * GROUP + id.x;
    if index < params.pixels {
        masked[index] = select(params.fill, image[index], keeps(background[index]));
    }
}
