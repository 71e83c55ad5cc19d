struct Params { width: i32, height: i32, image_stride: i32 }

// Set from the parameter, so that the compiler can unroll the window.
override radius: i32 = 1;

@group(0) @binding(0) var<uniform> params: Params;

fn inside(at: vec2i) -> bool {
    return at.x < params.width && at.y < params.height;
}

fn clamped(at: vec2i) -> vec2i {
    return clamp(at, vec2i(), vec2(params.width, params.height) - 1);
}

fn image_offset(at: vec2i) -> i32 {
    let edge = clamped(at);
    return edge.y * params.image_stride + edge.x;
}
