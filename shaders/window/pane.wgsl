// Colours raw values for a pane. `src/view/colour.rs` and `difference.rs` are its twins.

struct Pane {
    // The frame's corner on the screen, and the screen's pixels to one texel.
    origin: vec2f,
    texel_size: f32,
    kind: u32,
    low: f32,
    high: f32,
    // 0 shows the values; the others are the ways to show a difference.
    mode: u32,
    scale: f32,
    // From 1 on, the one channel of a colour that is looked at.
    channel: u32,
}

const GREY = 0u;
const HEAT = 1u;
const COLOUR = 2u;
const VECTOR = 3u;
const LIGHT = 4u;
const ERROR = 5u;
const VALUES = 0u;
const SIGNED = 2u;
const RELATIVE = 3u;
const THRESHOLD = 4u;

@group(0) @binding(0) var<uniform> pane: Pane;
@group(0) @binding(1) var values: texture_2d<u32>;
@group(0) @binding(2) var baseline: texture_2d<u32>;
@group(0) @binding(3) var tables: texture_2d<f32>;

@vertex
fn corners(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4(vec2(f32(index / 2), f32(index % 2)) * 4.0 - 1.0, 0.0, 1.0);
}

fn table(row: u32, share: f32) -> vec3f {
    return textureLoad(tables, vec2(u32(saturate(share) * 255.0 + 0.5), row), 0).rgb;
}

// By the bits, because WGSL may assume that no float is NaN or infinite.
fn is_finite(words: vec4u) -> bool {
    return pane.kind == COLOUR || pane.kind == VECTOR || all((words & vec4(0x7fffffff)) < vec4(0x7f800000));
}

fn non_finite(words: vec4u) -> vec3f {
    return vec3(0.0, 1.0, f32(any((words & vec4(0x7fffffff)) > vec4(0x7f800000))));
}

// A channel that is looked at alone is a grey.
fn parts(words: vec4u) -> vec4f {
    let value = all_parts(words);
    if pane.channel > 0 && (pane.kind == COLOUR || pane.kind == LIGHT) {
        return vec4(vec3(value[pane.channel - 1]), 255.0);
    }
    return value;
}

// Only light has more than one word.
fn all_parts(words: vec4u) -> vec4f {
    let word = words.x;
    if pane.kind == LIGHT {
        return bitcast<vec4f>(words);
    }
    if pane.kind == COLOUR {
        return unpack4x8unorm(word) * 255.0;
    }
    if pane.kind == VECTOR {
        return vec4(f32(i32(word << 16) >> 16), f32(i32(word) >> 16), 0.0, 0.0);
    }
    return vec4(bitcast<f32>(word), 0.0, 0.0, 0.0);
}

fn level(value: vec4f) -> f32 {
    return select(length(value.xy), abs(dot(value.rgb, vec3(1.0 / 3.0))), pane.kind == COLOUR || pane.kind == LIGHT);
}

fn wheel(vector: vec2f) -> vec3f {
    if all(vector == vec2f()) {
        return vec3(1.0);
    }
    let turn = atan2(vector.y, vector.x) / 6.2831853;
    let pure = saturate(abs(fract(turn + vec3(0.0, 2.0, 1.0) / 3.0) * 6.0 - 3.0) - 1.0);
    return mix(vec3(1.0), pure, sqrt(min(length(vector), 1.0)));
}

fn shade(words: vec4u) -> vec3f {
    if !is_finite(words) {
        return non_finite(words);
    }
    let value = parts(words);
    let share = (value.x - pane.low) / (pane.high - pane.low);
    if pane.kind == GREY {
        return vec3(saturate(share));
    }
    if pane.kind == HEAT || pane.kind == ERROR {
        return table(u32(pane.kind == ERROR), share);
    }
    if pane.kind == LIGHT {
        return saturate((value.rgb - pane.low) / (pane.high - pane.low));
    }
    if pane.kind == COLOUR {
        return mix(vec3(0.25), saturate(value.rgb / pane.high), value.a / 255.0);
    }
    return wheel(value.xy / pane.high);
}

// The colour, and how bad the error is.
fn shade_difference(words: vec4u, baseline_words: vec4u) -> vec4f {
    var error = 0.0;
    if any(words != baseline_words) {
        if !is_finite(words) || !is_finite(baseline_words) {
            return vec4(non_finite(select(words, baseline_words, is_finite(words))), 3e38);
        }
        let apart = parts(words) - parts(baseline_words);
        let most = max(max(apart.x, apart.y), max(apart.z, apart.w));
        let least = min(min(apart.x, apart.y), min(apart.z, apart.w));
        error = select(select(least, most, most >= -least), length(apart.xy), pane.kind == VECTOR);
    }
    var share = abs(error) / pane.scale;
    if pane.mode == SIGNED {
        return vec4(table(2, 0.5 + 0.5 * error / pane.scale), share);
    }
    if pane.mode == RELATIVE {
        share /= max(level(parts(baseline_words)), 1e-6);
    }
    return vec4(table(1, select(share, f32(share > 1.0), pane.mode == THRESHOLD)), share);
}

fn sample(position: vec2f) -> vec4f {
    let at = min(vec2u(max((position - pane.origin) / pane.texel_size, vec2f())), textureDimensions(values) - 1);
    let words = textureLoad(values, at, 0);
    if pane.mode == VALUES {
        return vec4(shade(words), 0.0);
    }
    return shade_difference(words, textureLoad(baseline, at, 0));
}

fn worse(a: vec4f, b: vec4f) -> vec4f {
    return select(a, b, b.w > a.w);
}

@fragment
fn colours(@builtin(position) position: vec4f) -> @location(0) vec4f {
    if pane.texel_size >= 1.0 {
        return vec4(sample(position.xy).rgb, 1.0);
    }
    // Zoomed out, values are averaged, but the worst error wins, so that a lone one stays visible.
    let a = sample(position.xy + vec2(-0.25, -0.25));
    let b = sample(position.xy + vec2(0.25, -0.25));
    let c = sample(position.xy + vec2(-0.25, 0.25));
    let d = sample(position.xy + vec2(0.25, 0.25));
    return vec4(select(worse(worse(a, b), worse(c, d)), (a + b + c + d) / 4.0, pane.mode == VALUES).rgb, 1.0);
}
