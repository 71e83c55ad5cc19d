//! Three ways from an RGGB mosaic to colour. The manifest picks the entry point.

@group(0) @binding(0) var mosaic: texture_2d<f32>;
@group(0) @binding(1) var colour: texture_storage_2d<rgba8unorm, write>;

// Mirrored at the edges, which keeps each place's colour.
fn raw(at: vec2i) -> f32 {
    let last = vec2i(textureDimensions(mosaic)) - 1;
    return textureLoad(mosaic, last - abs(last - abs(at)), 0).r;
}

// The sum of the two values that lie `step` away on either side.
fn pair(at: vec2i, step: vec2i) -> f32 {
    return raw(at - step) + raw(at + step);
}

// `guesses` are for the colour that lies across, down, at the sides and on the diagonals.
fn store(at: vec2i, guesses: vec4f) {
    let own = raw(at);
    let in_red_row = select(vec3(guesses.x, own, guesses.y), vec3(own, guesses.zw), at.x % 2 == 0);
    let in_blue_row = select(vec3(guesses.wz, own), vec3(guesses.y, own, guesses.x), at.x % 2 == 0);
    textureStore(colour, at, vec4(select(in_blue_row, in_red_row, at.y % 2 == 0), 1.0));
}

fn is_outside(id: vec3u) -> bool {
    return any(id.xy >= textureDimensions(colour));
}

@compute @workgroup_size(8, 8)
fn nearest(@builtin(global_invocation_id) id: vec3u) {
    if is_outside(id) {
        return;
    }
    let red = vec2i(id.xy & vec2(~1u));
    let green = vec2(red.x + 1 - i32(id.y % 2), i32(id.y));
    textureStore(colour, id.xy, vec4(raw(red), raw(green), raw(red + 1), 1.0));
}

@compute @workgroup_size(8, 8)
fn bilinear(@builtin(global_invocation_id) id: vec3u) {
    if is_outside(id) {
        return;
    }
    let at = vec2i(id.xy);
    let near = vec2(pair(at, vec2(1, 0)), pair(at, vec2(0, 1)));
    let diagonal = pair(at, vec2(1, 1)) + pair(at, vec2(1, -1));
    store(at, vec4(near / 2.0, (near.x + near.y) / 4.0, diagonal / 4.0));
}

@compute @workgroup_size(8, 8)
fn corrected(@builtin(global_invocation_id) id: vec3u) {
    if is_outside(id) {
        return;
    }
    let at = vec2i(id.xy);
    let own = raw(at);
    let near = vec2(pair(at, vec2(1, 0)), pair(at, vec2(0, 1)));
    let far = vec2(pair(at, vec2(2, 0)), pair(at, vec2(0, 2)));
    let diagonal = pair(at, vec2(1, 1)) + pair(at, vec2(1, -1));
    let at_green = 5.0 * own + 4.0 * near - far + 0.5 * far.yx - diagonal;
    let sides = 4.0 * own + 2.0 * (near.x + near.y) - (far.x + far.y);
    let corners = 6.0 * own + 2.0 * diagonal - 1.5 * (far.x + far.y);
    store(at, vec4(at_green, sides, corners) / 8.0);
}
