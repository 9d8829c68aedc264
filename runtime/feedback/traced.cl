// Double-float arithmetic for a user's step. Unlike in real.cl, an infinity gives no NaN, since the
// step may go on to limit it.

INLINE Fine any_sum(Fine a, Fine b) { return normal(a.x + b.x, fmax(sum_error(a, b), -FLT_MAX)); }

INLINE Fine any_product(Fine a, Fine b) {
    return normal(a.x * b.x, fmin(fmax(product_error(a, b), -FLT_MAX), FLT_MAX));
}

INLINE Fine corrected(float value, float error) { return isfinite(error) ? normal(value, error) : fine(value); }

INLINE Fine quotient(Fine a, Fine b) {
    const float value = a.x / b.x;
    return corrected(value, sum(a, -product(fine(value), b)).x / b.x);
}

INLINE Fine root(Fine a) {
    const float value = sqrt(a.x);
    return corrected(value, sum(a, -product(fine(value), fine(value))).x / (2.0f * value));
}

INLINE Fine exponential(float a) { return fabs(a) < 0.5f ? normal(1.0f, expm1(a)) : fine(exp(a)); }

INLINE Fine with_sign(Fine a, float sign) { return signbit(a.x) == signbit(sign) ? a : -a; }

INLINE int at_most(Fine a, Fine b) { return (a.x < b.x) | ((a.x == b.x) & (a.y <= b.y)); }

INLINE Fine rounded_down(Fine a) {
    const float whole = floor(a.x);
    return whole == a.x ? corrected(whole, floor(a.y)) : fine(whole);
}

INLINE Fine rounded(Fine a) {
    const float whole = rint(a.x);
    return whole == a.x ? corrected(whole, rint(a.y)) : fine(whole);
}

// The remainder with the sign of b. A phase is seldom outside its range, and then only just.
INLINE Fine wrapped(Fine a, Fine b) {
    if (a.x >= 0.0f && a.x < b.x) return a;
    const Fine near = sum(a, a.x < 0.0f ? b : -b);
    if (near.x >= 0.0f && near.x < b.x) return near;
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
