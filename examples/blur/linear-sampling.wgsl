//! summary  Separable, with the sampler fetching two taps at once.
//! fidelity approximate
//! texture  halfway: width, height
//! pass     across: width / 16, height / 16
//! pass     down: width / 16, height / 16

struct Params { width: u32, height: u32, sigma: f32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var halfway_store: texture_storage_2d<r32float, write>;
@group(0) @binding(3) var halfway: texture_2d<f32>;
@group(0) @binding(4) var<storage, read_write> blurred: array<f32>;
@group(0) @binding(5) var linear: sampler;

fn blur(source: texture_2d<f32>, at: vec2u, direction: vec2f) -> f32 {
    let texel = 1.0 / vec2f(vec2(params.width, params.height));
    let radius = ceil(3.0 * params.sigma);
    var sums = vec2f();
    for (var tap = -radius; tap <= radius; tap += 2.0) {
        let taps = tap + vec2(0.0, 1.0);
        let weights = select(vec2f(), exp(-taps * taps / (2.0 * params.sigma * params.sigma)), taps <= vec2(radius));
        // Sampling between two texels weighs them as their two taps would.
        let both = weights.x + weights.y;
        let between = vec2f(at) + 0.5 + (tap + weights.y / both) * direction;
        sums += both * vec2(textureSampleLevel(source, linear, between * texel, 0.0).r, 1.0);
    }
    return sums.x / sums.y;
}

@compute @workgroup_size(16, 16)
fn across(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.width && id.y < params.height {
        textureStore(halfway_store, id.xy, vec4(blur(image, id.xy, vec2(1.0, 0.0))));
    }
}

@compute @workgroup_size(16, 16)
fn down(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.width && id.y < params.height {
        blurred[id.y * params.width + id.x] = blur(halfway, id.xy, vec2(0.0, 1.0));
    }
}
