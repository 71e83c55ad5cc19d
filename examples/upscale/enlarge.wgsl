@group(0) @binding(0) var small: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;

@fragment
fn repeated(@location(0) uv: vec2f) -> @location(0) vec4f {
    return textureLoad(small, vec2i(uv * vec2f(textureDimensions(small))), 0);
}

@fragment
fn bilinear(@location(0) uv: vec2f) -> @location(0) vec4f {
    return textureSampleLevel(small, linear, uv, 0.0);
}

fn cubic(distance: f32) -> f32 {
    let x = abs(distance);
    return select(select(0.0, ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0, x < 2.0), (1.5 * x - 2.5) * x * x + 1.0, x < 1.0);
}

@fragment
fn bicubic(@location(0) uv: vec2f) -> @location(0) vec4f {
    let size = vec2i(textureDimensions(small));
    let middle = uv * vec2f(size) - 0.5;
    var sum = vec4f();
    for (var y = -1; y <= 2; y++) {
        for (var x = -1; x <= 2; x++) {
            let at = vec2i(floor(middle)) + vec2i(x, y);
            let distance = vec2f(at) - middle;
            sum += cubic(distance.x) * cubic(distance.y) * textureLoad(small, clamp(at, vec2i(), size - 1), 0);
        }
    }
    return sum;
}
