struct Params { pixels: u32, fill: u32, threshold_bits: i32 }

@group(0) @binding(0) var<uniform> params: Params;

// probability < threshold, on the floats' bits: WGSL may flush subnormals and assume that no
// value is NaN, and either would break exactness.
fn keeps(probability: u32) -> bool {
    let magnitude = i32(probability & 0x7fffffff);
    let ordered = select(magnitude, -magnitude, probability >= 0x80000000);
    return (magnitude <= 0x7f800000) & (ordered < params.threshold_bits);
}
