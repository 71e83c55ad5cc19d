//! summary Blends each pixel with its history, which is four f32s.

override memory: f32;

@group(0) @binding(0) var frame: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> history: array<vec4f>;
@group(0) @binding(2) var clean: texture_storage_2d<rgba32float, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(clean);
    if any(id.xy >= size) {
        return;
    }
    let index = id.y * size.x + id.x;
    let now = textureLoad(frame, id.xy, 0).rgb;
    let past = history[index];
    // A large change is motion and not noise, so the history is dropped there. Its alpha is 0 before the first frame.
    let kept = memory * past.a * (1.0 - smoothstep(0.05, 0.3, distance(now, past.rgb)));
    let blended = vec4(mix(now, past.rgb, kept), 1.0);
    history[index] = blended;
    textureStore(clean, id.xy, blended);
}
