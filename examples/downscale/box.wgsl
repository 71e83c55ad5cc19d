//! summary The mean of the pixels that each output pixel covers.

override factor: i32;

@group(0) @binding(0) var photo: texture_2d<f32>;
@group(0) @binding(1) var small: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(small)) {
        return;
    }
    let last = vec2i(textureDimensions(photo)) - 1;
    var sum = vec4f();
    for (var dy = 0; dy < factor; dy++) {
        for (var dx = 0; dx < factor; dx++) {
            sum += textureLoad(photo, min(vec2i(id.xy) * factor + vec2(dx, dy), last), 0);
        }
    }
    textureStore(small, id.xy, sum / f32(factor * factor));
}
