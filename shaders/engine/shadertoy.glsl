#version 450
// What Shadertoy puts before a shader. Its y runs upwards and an array's rows run downwards, so coordinates are
// turned over on their way in, and again on their way to a texture.
layout(location = 0) out vec4 ks_colour;
layout(std140) uniform ks_values {
    vec3 iResolution;
    float iTime;
    float iTimeDelta;
    float iFrameRate;
    int iFrame;
    vec4 iMouse;
    vec4 iDate;
    vec3 iChannelResolution[4];
    float iChannelTime[4];
};
uniform sampler2D iChannel0;
uniform sampler2D iChannel1;
uniform sampler2D iChannel2;
uniform sampler2D iChannel3;

vec2 ks_turned(vec2 at) { return vec2(at.x, 1.0 - at.y); }
// A texture has one level, so a bias or a gradient changes nothing.
vec4 ks_texture(sampler2D image, vec2 at) { return textureLod(image, ks_turned(at), 0.0); }
vec4 ks_texture(sampler2D image, vec2 at, float level) { return ks_texture(image, at); }
vec4 ks_texture(sampler2D image, vec2 at, vec2 across, vec2 down) { return ks_texture(image, at); }
vec4 ks_texel(sampler2D image, ivec2 at, int level) {
    return texelFetch(image, ivec2(at.x, textureSize(image, 0).y - 1 - at.y), 0);
}
vec2 ks_moved(sampler2D image, vec2 at, ivec2 by) { return at + vec2(by) / vec2(textureSize(image, 0)); }
vec2 ks_projected(vec3 at) { return at.xy / at.z; }
vec2 ks_projected(vec4 at) { return at.xy / at.w; }
#define textureOffset(image, at, by) ks_texture(image, ks_moved(image, at, by))
#define textureLodOffset(image, at, level, by) textureOffset(image, at, by)
#define textureGradOffset(image, at, across, down, by) textureOffset(image, at, by)
#define texelFetchOffset(image, at, level, by) ks_texel(image, (at) + (by), level)
#define textureProj(image, at) ks_texture(image, ks_projected(at))
#define textureProjLod(image, at, level) textureProj(image, at)
#define textureProjGrad(image, at, across, down) textureProj(image, at)
#define textureProjOffset(image, at, by) textureOffset(image, ks_projected(at), by)
#define textureProjLodOffset(image, at, level, by) textureProjOffset(image, at, by)
#define textureProjGradOffset(image, at, across, down, by) textureProjOffset(image, at, by)
// Shadertoy has no gathers, and these would read the picture upside down.
#define textureGather textureGather_is_not_in_Shadertoy
#define textureGatherOffset textureGather_is_not_in_Shadertoy
#define textureGatherOffsets textureGather_is_not_in_Shadertoy
#define texture ks_texture
#define textureLod ks_texture
#define textureGrad ks_texture
#define texelFetch ks_texel
#define dFdy(value) (-dFdy(value))
#define ks_FragCoord vec4(gl_FragCoord.x, iResolution.y - gl_FragCoord.y, gl_FragCoord.zw)
#define HW_PERFORMANCE 1
#line 1
