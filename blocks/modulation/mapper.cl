// Each byte of x picks `length` floats of the table, or zeros if it has none for that byte.

KERNEL run(PLACE, INPUT(x), INPUT(table), OUTPUT(y), uint count, uint length, uint entries) {
    if (GLOBAL_ID >= count) return;
    const uint symbol = READ(uchar, x)[GLOBAL_ID / length];
    WRITE(float, y)[GLOBAL_ID] = symbol < entries ? READ(float, table)[symbol * length + GLOBAL_ID % length] : 0.0f;
}
