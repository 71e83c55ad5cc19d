struct Params {
    width: u32,
    height: u32,
    origin_x: f32,
    origin_y: f32,
    // The angle's cosine and sine, over the zoom.
    step_cos: f32,
    step_sin: f32,
    // 255 or 65535.
    peak: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> warped: array<f32>;

fn size() -> vec2f {
    return vec2f(vec2(params.width, params.height));
}

// Where output pixel `at` samples, clamped to the image.
fn source(at: vec2u) -> vec2f {
    let last = size() - 1.0;
    let offset = vec2f(at) - 0.5 * last;
    let row = fma(vec2(offset.y), vec2(-params.step_sin, params.step_cos), vec2(params.origin_x, params.origin_y));
    return clamp(fma(vec2(offset.x), vec2(params.step_cos, params.step_sin), row), vec2f(), last);
}

fn blend(left: vec2f, right: vec2f, fraction: vec2f) -> f32 {
    let rows = fma(vec2(fraction.x), right - left, left);
    return fma(fraction.y, rows.y - rows.x, rows.x);
}

fn store(x: u32, y: u32, value: f32) {
    if x < params.width && y < params.height {
        warped[y * params.width + x] = value;
    }
}

fn store_column(top: vec2u, values: vec4f) {
    store(top.x, top.y, values.x);
    store(top.x, top.y + 1, values.y);
    store(top.x, top.y + 2, values.z);
    store(top.x, top.y + 3, values.w);
}
