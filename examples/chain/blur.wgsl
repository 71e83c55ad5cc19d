//! A 3×3 binomial blur.

@group(0) @binding(0) var source: texture_2d<f32>;
@group(0) @binding(1) var blurred: texture_storage_2d<r32float, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(source);
    var sum = 0.0;
    for (var dy = -1; dy <= 1; dy++) {
        for (var dx = -1; dx <= 1; dx++) {
            let at = clamp(vec2i(id.xy) + vec2(dx, dy), vec2(0), vec2i(size) - 1);
            sum += f32((2 - abs(dx)) * (2 - abs(dy))) / 16.0 * textureLoad(source, at, 0).r;
        }
    }
    if all(id.xy < size) {
        textureStore(blurred, id.xy, vec4(sum));
    }
}
