//! summary Lanczos 3 along the rows, and then down the columns.

override factor: i32;

@group(0) @binding(0) var photo: texture_2d<f32>;
@group(0) @binding(1) var narrow: texture_storage_2d<rgba32float, write>;
@group(0) @binding(2) var rows: texture_2d<f32>;
@group(0) @binding(3) var small: texture_storage_2d<rgba8unorm, write>;

// For a pixel `tap` from the first one that an output pixel covers.
fn weight(tap: i32) -> f32 {
    let x = 3.14159265 * ((f32(tap) + 0.5) / f32(factor) - 0.5);
    return select(3.0 * sin(x) * sin(x / 3.0) / (x * x), 1.0, abs(x) < 1e-4) * f32(abs(x) < 9.42477796);
}

fn filtered(source: texture_2d<f32>, at: vec2i, along: vec2i) -> vec4f {
    let last = vec2i(textureDimensions(source)) - 1;
    let first = at + at * along * (factor - 1);
    var sum = vec4f();
    for (var tap = -3 * factor; tap < 4 * factor; tap++) {
        sum += weight(tap) * textureLoad(source, clamp(first + tap * along, vec2(0), last), 0);
    }
    // Alpha is 1 everywhere, so it has summed the weights.
    return sum / sum.a;
}

@compute @workgroup_size(8, 8)
fn across(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(narrow)) {
        textureStore(narrow, id.xy, filtered(photo, vec2i(id.xy), vec2(1, 0)));
    }
}

@compute @workgroup_size(8, 8)
fn down(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(small)) {
        textureStore(small, id.xy, filtered(rows, vec2i(id.xy), vec2(0, 1)));
    }
}
