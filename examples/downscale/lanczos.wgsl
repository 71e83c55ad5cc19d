//! summary Lanczos 3 over the whole window of each output pixel.

override factor: i32;

@group(0) @binding(0) var photo: texture_2d<f32>;
@group(0) @binding(1) var small: texture_storage_2d<rgba8unorm, write>;

// For a pixel `tap` from the first one that an output pixel covers.
fn weight(tap: i32) -> f32 {
    let x = 3.14159265 * ((f32(tap) + 0.5) / f32(factor) - 0.5);
    return select(3.0 * sin(x) * sin(x / 3.0) / (x * x), 1.0, abs(x) < 1e-4) * f32(abs(x) < 9.42477796);
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(small)) {
        return;
    }
    let last = vec2i(textureDimensions(photo)) - 1;
    var sum = vec4f();
    for (var dy = -3 * factor; dy < 4 * factor; dy++) {
        let down = weight(dy);
        for (var dx = -3 * factor; dx < 4 * factor; dx++) {
            let at = clamp(vec2i(id.xy) * factor + vec2(dx, dy), vec2(0), last);
            sum += down * weight(dx) * textureLoad(photo, at, 0);
        }
    }
    // Alpha is 1 everywhere, so it has summed the weights.
    textureStore(small, id.xy, sum / sum.a);
}
