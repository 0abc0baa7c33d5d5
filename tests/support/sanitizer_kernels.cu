// Each kernel but the first has one planted fault, which leaves its result right.
#define KERNEL(name) extern "C" __global__ void name(const volatile float *x, float *y, int n)

KERNEL(clean) {
    __shared__ float cells[64];
    cells[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[63 - threadIdx.x] = cells[63 - threadIdx.x];
}

KERNEL(reads_past_the_end) {
    y[threadIdx.x] = x[threadIdx.x];
    if (threadIdx.x < 3) (void)(float)x[n + threadIdx.x];
}

KERNEL(races) {
    __shared__ volatile float cells[64];
    cells[threadIdx.x] = x[threadIdx.x];
    (void)(float)cells[63 - threadIdx.x];
    y[threadIdx.x] = x[threadIdx.x];
}

KERNEL(waits_with_a_wrong_mask) {
    y[threadIdx.x] = x[threadIdx.x];
    if (threadIdx.x < 17) __syncwarp(n * 1024 - 1);
}

KERNEL(reads_unwritten) {
    (void)(float)((volatile float *)y)[threadIdx.x];
    y[threadIdx.x] = x[threadIdx.x];
}
