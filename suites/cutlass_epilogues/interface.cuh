// The plain C interface: a function returns null once it has launched, or else why it has not.
#pragma once

#include <cuda_runtime.h>

#define EXPORTED extern "C" __attribute__((visibility("default")))

constexpr char kRefused[] = "refused";

// `Status` is CUTLASS's, whose success is 0. Its adapters clear the CUDA error of a launch.
template <class Gemm>
const char* launch(typename Gemm::Arguments const& arguments) {
  if (int(Gemm::can_implement(arguments))) return kRefused;
  if (Gemm::get_workspace_size(arguments)) return "the kernel asks for a workspace";
  Gemm gemm;
  if (int(gemm.initialize(arguments))) return "the kernel cannot be initialised";
  if (int(gemm.run())) return "cudaErrorLaunchFailure: the kernel did not start";
  return nullptr;
}
