// The index of the largest of the group's values, and of equal ones the lowest. Every item gets it.

INLINE uint index_of_largest(float value, uint index, __local float *values, __local uint *indices) {
    const uint id = get_local_id(0);
    values[id] = value;
    indices[id] = index;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = GROUP / 2; reach > 0; reach /= 2) {
        const uint other = id + reach;
        if (id < reach && (values[other] > values[id] || (values[other] == values[id] && indices[other] < indices[id]))) {
            values[id] = values[other];
            indices[id] = indices[other];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return indices[0];
}
