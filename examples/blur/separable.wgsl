//! summary  Across into a scratch texture, then down.
//! fidelity rounding
//! texture  halfway: width, height
//! pass     across: width / 16, height / 16
//! pass     down: width / 16, height / 16

struct Params { width: u32, height: u32, sigma: f32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var halfway_store: texture_storage_2d<r32float, write>;
@group(0) @binding(3) var halfway: texture_2d<f32>;
@group(0) @binding(4) var<storage, read_write> blurred: array<f32>;

fn blur(source: texture_2d<f32>, at: vec2i, direction: vec2i) -> f32 {
    let last = vec2i(vec2(params.width, params.height)) - 1;
    let radius = i32(ceil(3.0 * params.sigma));
    var sums = vec2f();
    for (var tap = -radius; tap <= radius; tap++) {
        let weight = exp(-f32(tap * tap) / (2.0 * params.sigma * params.sigma));
        sums += weight * vec2(textureLoad(source, clamp(at + tap * direction, vec2i(), last), 0).r, 1.0);
    }
    return sums.x / sums.y;
}

@compute @workgroup_size(16, 16)
fn across(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.width && id.y < params.height {
        textureStore(halfway_store, id.xy, vec4(blur(image, vec2i(id.xy), vec2(1, 0))));
    }
}

@compute @workgroup_size(16, 16)
fn down(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.width && id.y < params.height {
        blurred[id.y * params.width + id.x] = blur(halfway, vec2i(id.xy), vec2(0, 1));
    }
}
