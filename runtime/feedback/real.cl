// Double-float arithmetic: a Fine is a float and its rounding error. With a plain float, a slow
// loop's updates would round to zero before it had converged.

#pragma OPENCL FP_CONTRACT OFF

typedef float2 Fine;

INLINE Fine fine(float a) { return (Fine)(a, 0.0f); }

INLINE Fine normal(float large, float small) {
    const float value = large + small;
    return (Fine)(value, small - (value - large));
}

INLINE float sum_error(Fine a, Fine b) {
    const float value = a.x + b.x, part = value - a.x;
    return (a.x - (value - part)) + ((b.x - part) + (a.y + b.y));
}

INLINE Fine sum(Fine a, Fine b) { return normal(a.x + b.x, sum_error(a, b)); }

INLINE float product_error(Fine a, Fine b) { return fma(a.x, b.x, -(a.x * b.x)) + (a.x * b.y + a.y * b.x); }

INLINE Fine product(Fine a, Fine b) { return normal(a.x * b.x, product_error(a, b)); }

INLINE int below(Fine a, Fine b) { return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)); }

INLINE float whole_part(Fine a) {
    const float whole = floor(a.x);
    return whole == a.x && a.y < 0.0f ? whole - 1.0f : whole;
}

// Adding zero clears the sign of a zero.
INLINE float angle(float re, float im) { return re == 0.0f && im == 0.0f ? 0.0f : atan2(im + 0.0f, re); }
