//! summary Shrinks by a whole factor, with a bicubic filter that is widened by that factor, as data sets are made.

override width: f32;
override small_width: f32;

@group(0) @binding(0) var photo: texture_2d<f32>;

fn cubic(distance: f32) -> f32 {
    let x = abs(distance);
    return select(select(0.0, ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0, x < 2.0), (1.5 * x - 2.5) * x * x + 1.0, x < 1.0);
}

@fragment
fn main(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let factor = width / small_width;
    let middle = position.xy * factor;
    let first = vec2i(floor(middle - 2.0 * factor));
    let last = vec2i(textureDimensions(photo)) - 1;
    var sum = vec4f();
    var weights = 0.0;
    for (var y = 0; y <= i32(4.0 * factor); y++) {
        for (var x = 0; x <= i32(4.0 * factor); x++) {
            let at = first + vec2i(x, y);
            let distance = (vec2f(at) + 0.5 - middle) / factor;
            let weight = cubic(distance.x) * cubic(distance.y);
            sum += weight * textureLoad(photo, clamp(at, vec2i(), last), 0);
            weights += weight;
        }
    }
    return sum / weights;
}
