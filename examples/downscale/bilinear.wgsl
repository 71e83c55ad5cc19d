//! summary One filtered sample at the middle. Beyond a factor of 2 it skips pixels, and aliases.

override factor: f32;

@group(0) @binding(0) var photo: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;
@group(0) @binding(2) var small: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(small)) {
        let middle = (vec2f(id.xy) + 0.5) * factor / vec2f(textureDimensions(photo));
        textureStore(small, id.xy, textureSampleLevel(photo, linear, middle, 0.0));
    }
}
