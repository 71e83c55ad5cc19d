//! summary The same in 16-bit floats.

enable f16;

override exposure: f32;

@group(0) @binding(0) var light: texture_2d<f32>;
@group(0) @binding(1) var screen: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(screen)) {
        return;
    }
    // Without this clamp, the square of a highlight over 160 would be infinite, and the quotient NaN.
    let x = vec3h(clamp(textureLoad(light, id.xy, 0).rgb * exp2(exposure), vec3(0.0), vec3(8.0)));
    let mapped = saturate(x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14));
    let encoded = select(1.055 * pow(mapped, vec3h(1.0 / 2.4)) - 0.055, 12.92 * mapped, mapped < vec3h(0.0031308));
    textureStore(screen, id.xy, vec4(vec3f(encoded), 1.0));
}
