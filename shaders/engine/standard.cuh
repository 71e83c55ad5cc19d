// Stands in for the standard headers that kernels include, and that NVRTC lacks.
#ifndef KERNELSCOPE_STANDARD
#define KERNELSCOPE_STANDARD

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
// A host's headers bring these.
typedef unsigned int uint;
typedef unsigned short ushort;
typedef unsigned long long CUtexObject, CUsurfObject;

namespace std {
using ::int8_t, ::uint8_t, ::int16_t, ::uint16_t, ::int32_t, ::uint32_t, ::int64_t, ::uint64_t, ::size_t;
using ::abs, ::fabs, ::sqrt, ::exp, ::exp2, ::log, ::log2, ::pow, ::sin, ::cos, ::tan, ::atan2, ::hypot, ::fma;
using ::floor, ::ceil, ::round, ::rint, ::trunc, ::fmod, ::fmin, ::fmax, ::min, ::max, ::isnan, ::isinf, ::isfinite;
template <typename T> constexpr T clamp(T value, T least, T most) {
    return value < least ? least : most < value ? most : value;
}
}

#define UCHAR_MAX 255
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define UINT8_MAX UCHAR_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846

#endif
