// Raises a value to the smallest normal float, whose logarithm is finite. A NaN stays one.

INLINE float floored(float a) { return a < FLT_MIN ? FLT_MIN : a; }
