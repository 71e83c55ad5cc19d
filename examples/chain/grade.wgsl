//! An S-curve for contrast.

@group(0) @binding(0) var source: texture_2d<f32>;
@group(0) @binding(1) var graded: texture_storage_2d<r32float, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(source)) {
        textureStore(graded, id.xy, vec4(smoothstep(0.0, 1.0, textureLoad(source, id.xy, 0).r)));
    }
}
