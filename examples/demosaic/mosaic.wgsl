//! summary What an RGGB sensor would have seen.

@group(0) @binding(0) var photo: texture_2d<f32>;
// Every adapter can write this format, and the first channel is what an output of one channel gets.
@group(0) @binding(1) var mosaic: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(mosaic)) {
        textureStore(mosaic, id.xy, vec4(textureLoad(photo, id.xy, 0)[id.x % 2 + id.y % 2]));
    }
}
