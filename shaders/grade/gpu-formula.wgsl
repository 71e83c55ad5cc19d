//! summary  The formula, with a thread for each pixel.
//! fidelity rounding

struct Params { width: u32, height: u32, saturation: f32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> photo: array<u32>;
@group(0) @binding(2) var<storage, read_write> graded: array<u32>;

@compute @workgroup_size(64, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.width || id.y >= params.height {
        return;
    }
    let index = id.y * params.width + id.x;
    let pixel = unpack4x8unorm(photo[index]);
    let light = pixel.rgb * pixel.rgb;
    let luma = dot(light, vec3(0.2126, 0.7152, 0.0722));
    let warmth = 0.3 * sqrt(luma) - 0.18;
    let ratio = pow((light + 0.002) / (luma + 0.002), vec3(params.saturation));
    let toned = luma * ratio * vec3(1.0 + warmth, 1.0, 1.0 - warmth);
    graded[index] = pack4x8unorm(vec4(sqrt(1.2 * toned / (1.0 + 0.2 * toned)), pixel.a));
}
