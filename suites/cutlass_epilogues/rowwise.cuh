// D[m, n] = activation(row_scale[m] * col_scale[n] * sum_k A[m, k] * B[n, k] + bias[n]), as bf16.
// The macros come from variants.py.
#pragma once

#include <cute/tensor.hpp>
#include <cutlass/cutlass.h>
#include <cutlass/numeric_types.h>

#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

namespace rowwise {

namespace epilogue = cutlass::epilogue;
namespace fusion = cutlass::epilogue::fusion;
namespace gemm = cutlass::gemm;
using cute::_0, cute::_1, cute::Int, std::conditional_t;

using Input = INPUT;
using Bias = BIAS;
using Output = cutlass::bfloat16_t;
using Tile = cute::Shape<Int<TILE_M>, Int<TILE_N>, Int<128>>;
using Cluster = cute::Shape<Int<CLUSTER_M>, Int<CLUSTER_N>, _1>;

using MainloopSchedule = conditional_t<
    PINGPONG,
    conditional_t<FAST, gemm::KernelTmaWarpSpecializedPingpongFP8FastAccum,
                  gemm::KernelTmaWarpSpecializedPingpong>,
    conditional_t<FAST, gemm::KernelTmaWarpSpecializedCooperativeFP8FastAccum,
                  gemm::KernelTmaWarpSpecializedCooperative>>;
using EpilogueSchedule =
    conditional_t<PINGPONG, epilogue::TmaWarpSpecialized, epilogue::TmaWarpSpecializedCooperative>;

#if BROADCAST_COMPUTE_TYPE
#define ELEMENT_TYPES(T) T, T
#else
#define ELEMENT_TYPES(T) T
#endif

// CUTLASS names a vector by its shape: a column holds one value for each row.
using PerRow = fusion::Sm90ColBroadcast<0, Tile, ELEMENT_TYPES(float), cute::Stride<_1, _0, _0>>;
template <class T>
using PerColumn =
    fusion::Sm90RowBroadcast<BROADCAST_STAGES, Tile, ELEMENT_TYPES(T), cute::Stride<_0, _1, _0>>;

template <template <class> class Operation, class Result, class... Operands>
using Apply = fusion::Sm90EVT<
    fusion::Sm90Compute<Operation, Result, float, cutlass::FloatRoundStyle::round_to_nearest>,
    Operands...>;

template <class Value>
using Scaled =
    Apply<cutlass::multiplies, float, conditional_t<ROW_OUTER, PerRow, PerColumn<float>>,
          Apply<cutlass::multiplies, float, conditional_t<ROW_OUTER, PerColumn<float>, PerRow>,
                Value>>;
template <class Value>
using Biased = Apply<cutlass::plus, float, PerColumn<Bias>, Value>;

#if !HAS_BIAS
using Linear = Scaled<fusion::Sm90AccFetch>;
#elif PLANTED_BIAS_BEFORE_SCALING
using Linear = Scaled<Biased<fusion::Sm90AccFetch>>;
#else
using Linear = Biased<Scaled<fusion::Sm90AccFetch>>;
#endif
using Tree = Apply<epilogue::thread::ACTIVATION, Output, Linear>;

using RowMajor = cutlass::layout::RowMajor;
using Epilogue = typename epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
    epilogue::collective::EpilogueTileAuto, float, float, Output, RowMajor, 8, Output, RowMajor, 8,
    EpilogueSchedule, Tree>::CollectiveOp;
using Mainloop = typename gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Input, RowMajor, 16, Input,
    cutlass::layout::ColumnMajor, 16, float, Tile, Cluster,
    gemm::collective::StageCountAutoCarveout<int(sizeof(typename Epilogue::SharedStorage))>,
    MainloopSchedule>::CollectiveOp;
using Kernel = gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>;
using Gemm = gemm::device::GemmUniversalAdapter<Kernel>;

}  // namespace rowwise
