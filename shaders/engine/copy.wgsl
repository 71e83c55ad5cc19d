//! summary The copy that GPU results are measured against: sixteen bytes a thread.
//! pass main: quads / 256

struct Params { quads: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> original: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> duplicate: array<vec4u>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = id.y * groups.x * 256 + id.x;
    if index < params.quads {
        duplicate[index] = original[index];
    }
}
