@group(0) @binding(0) var y: texture_2d<f32>;
@group(0) @binding(1) var uv: texture_2d<f32>;
@group(0) @binding(2) var bilinear: sampler;
@group(0) @binding(3) var rgb: texture_storage_2d<rgba8unorm, write>;

// Where a pixel lies among the chroma samples. Each of those is on an even column, and between two rows.
fn chroma_place(pixel: vec2u) -> vec2f {
    let share = vec2f(textureDimensions(uv)) / vec2f(textureDimensions(y));
    return vec2f(f32(pixel.x) * share.x, (f32(pixel.y) + 0.5) * share.y - 0.5);
}

fn chroma_at(at: vec2i) -> vec2f {
    return textureLoad(uv, clamp(at, vec2(0), vec2i(textureDimensions(uv)) - 1), 0).rg;
}

fn store(pixel: vec2u, chroma: vec2f) {
    let luma = (textureLoad(y, pixel, 0).r * 255.0 - 16.0) / 219.0;
    let c = (chroma * 255.0 - 128.0) / 224.0;
    textureStore(rgb, pixel, vec4(luma + 1.5748 * c.y, luma - 0.1873 * c.x - 0.4681 * c.y, luma + 1.8556 * c.x, 1.0));
}

@compute @workgroup_size(8, 8)
fn floats(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(rgb)) {
        return;
    }
    let place = chroma_place(id.xy);
    let corner = vec2i(floor(place));
    let above = mix(chroma_at(corner), chroma_at(corner + vec2(1, 0)), fract(place.x));
    let below = mix(chroma_at(corner + vec2(0, 1)), chroma_at(corner + 1), fract(place.x));
    store(id.xy, mix(above, below, fract(place.y)));
}

@compute @workgroup_size(8, 8)
fn sampled(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(rgb)) {
        return;
    }
    store(id.xy, textureSampleLevel(uv, bilinear, (chroma_place(id.xy) + 0.5) / vec2f(textureDimensions(uv)), 0.0).rg);
}

@compute @workgroup_size(8, 8)
fn fixed_point(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(rgb)) {
        return;
    }
    let luma = 298 * (i32(round(textureLoad(y, id.xy, 0).r * 255.0)) - 16) + 128;
    let c = vec2i(round(chroma_at(vec2i(id.xy * textureDimensions(uv) / textureDimensions(y))) * 255.0)) - 128;
    let levels = vec3(luma + 459 * c.y, luma - 55 * c.x - 136 * c.y, luma + 541 * c.x) >> vec3(8);
    textureStore(rgb, id.xy, vec4(vec3f(levels) / 255.0, 1.0));
}
