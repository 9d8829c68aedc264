// Double-float arithmetic: a Fine is a float and its rounding error. With a plain float, a slow
// loop's updates would round to zero before it had converged.

#pragma OPENCL FP_CONTRACT OFF

typedef float2 Fine;

INLINE Fine fine(float a) { return (Fine)(a, 0.0f); }

INLINE Fine normal(float large, float small) {
    const float value = large + small;
    return (Fine)(value, small - (value - large));
}

INLINE Fine sum(Fine a, Fine b) {
    const float value = a.x + b.x, part = value - a.x;
    return normal(value, ((a.x - (value - part)) + (b.x - part)) + (a.y + b.y));
}

INLINE Fine product(Fine a, Fine b) {
    const float value = a.x * b.x;
    return normal(value, fma(a.x, b.x, -value) + (a.x * b.y + a.y * b.x));
}

INLINE int below(Fine a, Fine b) { return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)); }

INLINE int at_most(Fine a, Fine b) { return (a.x < b.x) | ((a.x == b.x) & (a.y <= b.y)); }

INLINE float whole_part(Fine a) {
    const float whole = floor(a.x);
    return whole == a.x && a.y < 0.0f ? whole - 1.0f : whole;
}

INLINE Fine rounded_down(Fine a) {
    const float whole = floor(a.x);
    return whole == a.x ? normal(whole, floor(a.y)) : fine(whole);
}

INLINE Fine quotient(Fine a, Fine b) {
    const float value = a.x / b.x;
    return normal(value, sum(a, -product(fine(value), b)).x / b.x);
}

// The remainder with the sign of b. A phase is seldom outside its range, so this has a branch.
INLINE Fine wrapped(Fine a, Fine b) {
    if (a.x >= 0.0f && a.x < b.x) return a;
    const float side = b.x < 0.0f ? -1.0f : 1.0f;
    const Fine rest = side * sum(a, -product(rounded_down(quotient(a, b)), b));
    return side * (rest.x < 0.0f ? sum(rest, side * b) : below(rest, side * b) ? rest : sum(rest, -side * b));
}

// An angle over pi, less whole turns. A phase that is never wrapped keeps its accuracy this way.
INLINE float half_turns(Fine a) {
    const float value = a.x * M_1_PI_F, error = fma(a.x, M_1_PI_F, -value);
    return fma(rint(0.5f * value), -2.0f, value) + fma(a.y, M_1_PI_F, fma(a.x, 1.28412765e-8f, error));
}

INLINE Fine from_whole(int a) { return normal(a & ~255, a & 255); }

// Rounds towards 0, within the range of an int.
INLINE int to_whole(Fine a) {
    const Fine whole = a.x < 0.0f ? -rounded_down(-a) : rounded_down(a);
    return fabs(a.x) < 4e9f ? convert_int_sat((long)whole.x + (long)whole.y) : numpy_whole(a.x);
}

// Adding zero clears the sign of a zero.
INLINE float angle(float re, float im) { return re == 0.0f && im == 0.0f ? 0.0f : atan2(im + 0.0f, re); }
