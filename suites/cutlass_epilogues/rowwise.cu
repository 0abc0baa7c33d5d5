// The rowwise-scaled GEMM's entry points.
#include <cstddef>
#include <string_view>

#include "interface.cuh"
#include "rowwise.cuh"

using namespace rowwise;

template <class Stride>
Stride leading(int elements) {
  Stride stride{};
  cute::get<0>(stride) = elements;
  return stride;
}

// `mutant` names a planted fault, or is empty.
EXPORTED const char* rowwise_gemm(int m, int n, int k, Input* a, Input* b, float* row_scale,
                                  float* col_scale, Bias* bias, Output* d, int swizzle,
                                  const char* mutant) {
  auto stride_d = leading<Kernel::StrideD>(n);
  std::string_view planted = mutant;
  if (planted == "scales_exchanged") std::swap(row_scale, col_scale);
  if (planted == "scale_off_by_one_row") ++row_scale;
  if (planted == "unmasked_last_column") n = cute::ceil_div(n, TILE_N) * TILE_N;

  Gemm::Arguments arguments{
      gemm::GemmUniversalMode::kGemm,
      {m, n, k},
      {a, leading<Kernel::StrideA>(k), b, leading<Kernel::StrideB>(k)},
      {{}, d, stride_d, d, stride_d}};
  float* outer = ROW_OUTER ? row_scale : col_scale;
  float* inner = ROW_OUTER ? col_scale : row_scale;
  // A node's arguments are those of its operands, and then its own.
#if !HAS_BIAS
  arguments.epilogue.thread = {{{outer}, {{inner}, {}, {}}, {}}, {}};
#elif PLANTED_BIAS_BEFORE_SCALING
  arguments.epilogue.thread = {{{outer}, {{inner}, {{bias}, {}, {}}, {}}, {}}, {}};
#else
  arguments.epilogue.thread = {{{bias}, {{outer}, {{inner}, {}, {}}, {}}, {}}, {}};
#endif
  arguments.scheduler.max_swizzle_size = swizzle;
  return launch<Gemm>(arguments);
}

// The layout of shared memory, as each compiler sees it. layout.py reads both from the library: the
// host's after its label, and the device's from the PTX, where each number follows its own tag.
using Shared = Kernel::SharedStorage;

struct HostLayout {
  char label[16];
  long values[4];
};
EXPORTED const HostLayout host_layout = {
    "the host layout",
    {sizeof(Shared), offsetof(Shared, tensors.mainloop), offsetof(Shared, tensors.epilogue),
     offsetof(Shared, pipelines)}};

// Not by `offsetof`, which the front end answers as the host does. The fault is in the back end.
__global__ void write_layout(long* values) {
  auto* shared = reinterpret_cast<Shared*>(values);
  auto offset = [&](void* member) { return (char*)member - (char*)shared; };
  values[0] = 7'777'770'000'000 + offset(shared + 1);
  values[1] = 7'777'771'000'000 + offset(&shared->tensors.mainloop);
  values[2] = 7'777'772'000'000 + offset(&shared->tensors.epilogue);
  values[3] = 7'777'773'000'000 + offset(&shared->pipelines);
}

EXPORTED void device_layout(long* values) { write_layout<<<1, 1>>>(values); }
