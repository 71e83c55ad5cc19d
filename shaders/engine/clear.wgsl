// Zeroes a texture. The host puts the texture's own format in place of this one.

@group(0) @binding(0) var cleared: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(cleared)) {
        textureStore(cleared, id.xy, vec4(0));
    }
}
