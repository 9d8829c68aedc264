// What every kernel starts with. Kernels keep to OpenCL C 1.1, without fp64.

// Every kernel has a fixed group size, GROUP, and checks its own bounds.
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define UNROLL _Pragma("unroll")
#define INLINE __attribute__((always_inline))

// A buffer argument is a pointer and an offset in bytes.
#define INPUT(name) __global const uchar *name##_base, uint name##_offset
#define OUTPUT(name) __global uchar *name##_base, uint name##_offset
#define READ(type, name) ((__global const type *)(name##_base + name##_offset))
#define WRITE(type, name) ((__global type *)(name##_base + name##_offset))

INLINE float2 complex_product(float2 a, float2 b) {
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

INLINE float2 complex_conjugate(float2 a) {
    return (float2)(a.x, -a.y);
}
