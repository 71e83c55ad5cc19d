//! summary Tabulates the curve over the square root of the light, and looks each value up.
//! scratch table: STEPS + 2
//! pass fill: (STEPS + 2) / 64
//! pass main: width / 8, height / 8
//! tune STEPS: 128, 256, 1024

override exposure: f32;
override STEPS: u32 = 256;
// The curve is white from 7.25 on.
const WHITE = 8.0;

@group(0) @binding(0) var light: texture_2d<f32>;
@group(0) @binding(1) var screen: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(2) var<storage, read_write> table: array<f32>;

@compute @workgroup_size(64)
fn fill(@builtin(global_invocation_id) id: vec3u) {
    let root = f32(id.x) / f32(STEPS);
    let x = WHITE * root * root;
    let mapped = saturate(x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14));
    if id.x < STEPS + 2 {
        table[id.x] = select(1.055 * pow(mapped, 1.0 / 2.4) - 0.055, 12.92 * mapped, mapped < 0.0031308);
    }
}

fn look_up(place: f32) -> f32 {
    return mix(table[u32(place)], table[u32(place) + 1], fract(place));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(screen)) {
        let place = sqrt(saturate(textureLoad(light, id.xy, 0).rgb * (exp2(exposure) / WHITE))) * f32(STEPS);
        textureStore(screen, id.xy, vec4(look_up(place.r), look_up(place.g), look_up(place.b), 1.0));
    }
}
