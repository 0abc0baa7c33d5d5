// A kernel that depends on more than its own text. The samples beside this file are made with:
//   nvcc -cubin -arch=sm_90a $PWD/data.cu -o data.cubin
// and, in another folder,
//   nvcc -cubin -arch=sm_90a $PWD/data.cu -o data-renamed.cubin -lineinfo \
//     -Dscale=another_scale -Dtable=another_table -Dbias=another_bias -Dhalve=another_halve
// Each is then compressed with `gzip -9n`.

#include <assert.h>

__constant__ int scale[2] = {0x11223344, 1};
__device__ int table[2] = {0x55667788, 2};
__device__ int bias;

__device__ __noinline__ int halve(int x) { return x / 2 + bias; }

extern "C" __global__ void reads_data(int* x) {
  if (x[0] < 0) __assert_fail("x[0] >= 0", __FILE__, 1, "reads_data");
  x[0] = halve(scale[x[1]] * table[x[2]]);
}

extern "C" __global__ void __launch_bounds__(0x180) bounded(int* x) { x[0] = 1; }
