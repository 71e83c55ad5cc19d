//! Blur, sharpen and grade in one pass, from the texture or from a tile.

override amount: f32;

const SIDE = 16;
const APRONED = SIDE + 2;

@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var result: texture_storage_2d<r32float, write>;

var<workgroup> tile: array<f32, APRONED * APRONED>;

fn pixel(at: vec2i) -> f32 {
    return textureLoad(image, clamp(at, vec2(0), vec2i(textureDimensions(image)) - 1), 0).r;
}

fn weight(dx: i32, dy: i32) -> f32 {
    return f32((2 - abs(dx)) * (2 - abs(dy))) / 16.0;
}

fn finish(at: vec2u, own: f32, blurred: f32) {
    if all(at < textureDimensions(result)) {
        textureStore(result, at, vec4(smoothstep(0.0, 1.0, own + amount * (own - blurred))));
    }
}

@compute @workgroup_size(8, 8)
fn direct(@builtin(global_invocation_id) id: vec3u) {
    var blurred = 0.0;
    for (var dy = -1; dy <= 1; dy++) {
        for (var dx = -1; dx <= 1; dx++) {
            blurred += weight(dx, dy) * pixel(vec2i(id.xy) + vec2(dx, dy));
        }
    }
    finish(id.xy, pixel(vec2i(id.xy)), blurred);
}

@compute @workgroup_size(SIDE, SIDE)
fn tiled(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let corner = vec2i(id.xy - local.xy) - 1;
    for (var index = i32(local.y * SIDE + local.x); index < APRONED * APRONED; index += SIDE * SIDE) {
        tile[index] = pixel(corner + vec2(index % APRONED, index / APRONED));
    }
    workgroupBarrier();
    let middle = i32((local.y + 1) * APRONED + local.x + 1);
    var blurred = 0.0;
    for (var dy = -1; dy <= 1; dy++) {
        for (var dx = -1; dx <= 1; dx++) {
            blurred += weight(dx, dy) * tile[middle + dy * APRONED + dx];
        }
    }
    finish(id.xy, tile[middle], blurred);
}
