// The samples that a FIR filter reads: the first `seam` lie in one buffer, and the rest in
// another, so that the history needs no copy.

#define WINDOW INPUT(before), INPUT(x), uint seam, uint samples
#define SAMPLE(n) *((n) < seam ? READ(Sample, before) + (n) : READ(Sample, x) + ((n) - seam))
