//! summary  gpu-gather-fma with 4×2 outputs a thread, sixteen-byte stores and no division.
//! fidelity rounding
//! pass     main: width / (4 * GROUP_X), height / (2 * GROUP_Y)
//! tune     GROUP_X: 8, 16, 32
//! tune     GROUP_Y: 2, 4, 8

override GROUP_X: u32 = 16;
override GROUP_Y: u32 = 8;

struct Params {
    width: u32,
    height: u32,
    origin_x: f32,
    origin_y: f32,
    step_cos: f32,
    step_sin: f32,
    peak: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> warped: array<vec4f>;
@group(0) @binding(2) var image: texture_2d<u32>;
@group(0) @binding(3) var nearest: sampler;

// `texel` is the size of one, in the sampler's coordinates.
fn interpolate(at: vec2f, texel: vec2f) -> f32 {
    let corner = floor(at);
    let fraction = at - corner;
    // Aiming where the four texels meet, the unit cannot round to others than `floor` chose.
    let levels = vec4f(textureGather(0, image, nearest, fma(corner, texel, texel)));
    let rows = fma(vec2(fraction.x), levels.zy - levels.wx, levels.wx);
    return fma(fraction.y, rows.y - rows.x, rows.x);
}

// Pixels by their place from the frame's centre.
fn four_outputs(xs: vec4f, ys: vec4f) -> vec4f {
    let size = vec2f(vec2(params.width, params.height));
    let texel = 1.0 / size;
    let across = fma(xs, vec4(params.step_cos), fma(ys, vec4(-params.step_sin), vec4(params.origin_x)));
    let down = fma(xs, vec4(params.step_sin), fma(ys, vec4(params.step_cos), vec4(params.origin_y)));
    let x = clamp(across, vec4f(), vec4(size.x - 1.0));
    let y = clamp(down, vec4f(), vec4(size.y - 1.0));
    return vec4(
        interpolate(vec2(x.x, y.x), texel),
        interpolate(vec2(x.y, y.y), texel),
        interpolate(vec2(x.z, y.z), texel),
        interpolate(vec2(x.w, y.w), texel),
    );
}

fn outputs_of(quad: u32, place: vec2u) -> vec4f {
    var xs = 4 * place.x + vec4(0u, 1u, 2u, 3u);
    var ys = vec4(place.y);
    // Where rows are not whole quads, the output is taken as one long row.
    if (params.width & 3) != 0 {
        let pixels = 4 * quad + vec4(0u, 1u, 2u, 3u);
        xs = pixels % params.width;
        ys = pixels / params.width;
    }
    let centre = 0.5 * (vec2f(vec2(params.width, params.height)) - 1.0);
    return four_outputs(vec4f(xs) - centre.x, vec4f(ys) - centre.y);
}

fn store(quad: u32, values: vec4f) {
    if 4 * quad < params.width * params.height {
        warped[quad] = values;
    }
}

// A tile of 4×2 outputs a thread: eight fetches are in flight at once, and a store has sixteen bytes.
@compute @workgroup_size(GROUP_X, GROUP_Y)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let quads_across = (params.width + 3) >> 2;
    if id.x >= quads_across {
        return;
    }
    let quad = 2 * id.y * quads_across + id.x;
    let upper = outputs_of(quad, vec2(id.x, 2 * id.y));
    let lower = outputs_of(quad + quads_across, vec2(id.x, 2 * id.y + 1));
    store(quad, upper);
    store(quad + quads_across, lower);
}
