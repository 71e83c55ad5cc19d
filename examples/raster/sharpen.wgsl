override amount: f32;

@group(0) @binding(0) var photo: texture_2d<f32>;
@group(0) @binding(1) var sharp: texture_storage_2d<rgba8unorm, write>;

fn sharpened(at: vec2i) -> vec4f {
    let last = vec2i(textureDimensions(photo)) - 1;
    var sum = vec4f();
    for (var y = -1; y <= 1; y++) {
        for (var x = -1; x <= 1; x++) {
            sum += textureLoad(photo, clamp(at + vec2i(x, y), vec2i(), last), 0);
        }
    }
    let own = textureLoad(photo, at, 0);
    return own + amount * (own - sum / 9.0);
}

@fragment
fn drawn(@builtin(position) position: vec4f) -> @location(0) vec4f {
    return sharpened(vec2i(position.xy));
}

@compute @workgroup_size(8, 8)
fn dispatched(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(sharp)) {
        textureStore(sharp, id.xy, sharpened(vec2i(id.xy)));
    }
}
