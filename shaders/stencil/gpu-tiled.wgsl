//! summary  A tile and its halo in workgroup memory, summed across and then down.
//! fidelity rounding
//! use      common
//! pass     main: width / 32, height / TILE_Y
//! tune     TILE_Y: 8, 16, 32
//! tune     GROUP_Y: 2, 4, 8

const TILE_X = 32;
override TILE_Y: i32 = 32;
override GROUP_Y: i32 = 8;
override HALO_X = TILE_X + 2 * radius;
override HALO_Y = TILE_Y + 2 * radius;
override TILE_LEN = HALO_X * HALO_Y;
override ACROSS_LEN = TILE_X * HALO_Y;

@group(0) @binding(1) var<storage, read> image: array<f32>;
@group(0) @binding(2) var<storage, read_write> sum: array<f32>;

var<workgroup> tile: array<f32, TILE_LEN>;
var<workgroup> across: array<f32, ACROSS_LEN>;

@compute @workgroup_size(TILE_X, GROUP_Y)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local_id: vec3u) {
    let corner = vec2i(group.xy) * vec2(TILE_X, TILE_Y);
    let own = vec2i(local_id.xy);
    for (var index = own.y * TILE_X + own.x; index < TILE_LEN; index += TILE_X * GROUP_Y) {
        tile[index] = image[image_offset(corner - radius + vec2(index % HALO_X, index / HALO_X))];
    }
    workgroupBarrier();

    for (var y = own.y; y < HALO_Y; y += GROUP_Y) {
        var total = 0.0;
        for (var dx = 0; dx <= 2 * radius; dx++) {
            total += tile[y * HALO_X + own.x + dx];
        }
        across[y * TILE_X + own.x] = total;
    }
    workgroupBarrier();

    for (var y = own.y; y < TILE_Y; y += GROUP_Y) {
        var total = 0.0;
        for (var dy = 0; dy <= 2 * radius; dy++) {
            total += across[(y + dy) * TILE_X + own.x];
        }
        let at = corner + vec2(own.x, y);
        if inside(at) {
            sum[at.y * params.width + at.x] = total;
        }
    }
}
