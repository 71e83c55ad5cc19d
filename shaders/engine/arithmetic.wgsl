//! summary The ceiling of arithmetic: twelve chains of multiply-adds a thread, all in registers.
//! pass main: lanes / 256

struct Params { rounds: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var a = 0.01 * (vec4f(0, 1, 2, 3) + f32(id.x & 31));
    var b = a + 0.04;
    var c = a + 0.08;
    // A square, unlike a constant factor, lets no compiler fold two rounds into one.
    for (var round = 0u; round < params.rounds; round++) {
        a = fma(a, a, vec4f(-0.5));
        b = fma(b, b, vec4f(-0.5));
        c = fma(c, c, vec4f(-0.5));
    }
    sums[id.x] = dot(a + b + c, vec4f(1));
}
