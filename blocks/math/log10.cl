// The logarithm, floored at the smallest normal float. A NaN stays one.

INLINE float floored_log10(float a) { return log10(a < FLT_MIN ? FLT_MIN : a); }
