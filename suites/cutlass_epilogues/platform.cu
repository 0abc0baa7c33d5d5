// Supplies the limits of bf16 in the namespace PLATFORM, as users had to while CUTLASS lacked them.
#include <cutlass/numeric_types.h>

#include "interface.cuh"

namespace PLATFORM {
template <>
struct numeric_limits<cutlass::bfloat16_t> {
  CUTLASS_HOST_DEVICE static cutlass::bfloat16_t max() {
    return cutlass::bfloat16_t::bitcast(0x7f7f);
  }
};
}  // namespace PLATFORM

__global__ void write_largest(cutlass::bfloat16_t* value) {
  *value = PLATFORM::numeric_limits<cutlass::bfloat16_t>::max();
}

EXPORTED void largest(cutlass::bfloat16_t* value) { write_largest<<<1, 1>>>(value); }
