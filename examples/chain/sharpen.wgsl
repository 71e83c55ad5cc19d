//! An unsharp mask.

override amount: f32;

@group(0) @binding(0) var source: texture_2d<f32>;
@group(0) @binding(1) var blurred: texture_2d<f32>;
@group(0) @binding(2) var sharpened: texture_storage_2d<r32float, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(source)) {
        let own = textureLoad(source, id.xy, 0).r;
        textureStore(sharpened, id.xy, vec4(own + amount * (own - textureLoad(blurred, id.xy, 0).r)));
    }
}
