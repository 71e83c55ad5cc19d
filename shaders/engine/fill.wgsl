// Fills a buffer of any length with however many workgroups were dispatched.

override WORD: u32;

@group(0) @binding(0) var<storage, read_write> words: array<vec4u>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var index = id.x; index < arrayLength(&words); index += groups.x * 64) {
        words[index] = vec4u(WORD);
    }
}
