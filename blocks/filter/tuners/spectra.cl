// The ends of the transform that all receivers share. frames.cl loads it.

typedef struct {
    __global float2 *spectra;
} Ends;

#define END_PARAMETERS FRAME_PARAMETERS, OUTPUT(spectra)
#define OPEN_ENDS {WRITE(float2, spectra)}

INLINE void store_point(const Ends ends, uint frame, uint i, float2 value) {
    (ends.spectra + frame * FRAME)[i] = value;
}
