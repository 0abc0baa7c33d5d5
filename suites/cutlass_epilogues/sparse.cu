// D[m, n] = alpha * sum_k A[m, k] * B[n, k] + beta * bias[m], with A in 2:4 form. This is the
// CUTLASS 2 kernel, which Hopper runs as Ampere does.
#include <cute/tensor.hpp>
#include <cutlass/cutlass.h>
#include <cutlass/numeric_types.h>

#include <cutlass/gemm/device/gemm_sparse.h>
#include <cutlass/epilogue/threadblock/fusion/visitors.hpp>
#include <cutlass/gemm/device/gemm_sparse_with_visitor.h>

#include "interface.cuh"

namespace block = cutlass::epilogue::threadblock;
using cute::_0, cute::_1, cutlass::gemm::GemmShape;

using Element = ELEMENT;
using RowMajor = cutlass::layout::RowMajor;
using Tile = GemmShape<TILE_M, TILE_N, 64>;
using WarpTile = GemmShape<64, 64, 64>;
using Threads = block::OutputTileThreadLayout<Tile, WarpTile, Element, 8, 1>;

constexpr auto kNearest = cutlass::FloatRoundStyle::round_to_nearest;
template <template <class> class Operation, class... Operands>
using Apply = block::Sm80EVT<block::VisitorCompute<Operation, float, float, kNearest>, Operands...>;
template <class Value>
using Scaled = Apply<cutlass::multiplies, block::VisitorScalarBroadcast<float>, Value>;
using Bias = block::VisitorColBroadcast<Threads, Element, cute::Stride<_1, _0, _0>>;
using Store = block::VisitorAuxStore<Threads, Element, kNearest, cute::Stride<int64_t, _1, _0>>;
using Tree =
    block::Sm80EVT<Store, Apply<cutlass::plus, Scaled<block::VisitorAccFetch>, Scaled<Bias>>>;

using Gemm = cutlass::gemm::device::SparseGemmWithVisitor<
    Element, RowMajor, Element, cutlass::layout::ColumnMajor, Element, RowMajor, float,
    cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, Tile, WarpTile, GemmShape<16, 8, 32>, Tree,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 4, 8, 8,
    cutlass::arch::OpMultiplyAdd>;

EXPORTED const char* sparse_gemm(int m, int n, int k, Element* a, Gemm::ElementE* metadata,
                                 Element* b, Element* bias, Element* d, float alpha, float beta) {
  int words = k / Gemm::kSparse / Gemm::kElementsPerElementE;
  auto stride_d = cute::make_stride(int64_t(n), _1{}, _0{});
  Tree::Arguments epilogue{{{{{alpha}}, {}, {}}, {{{beta}}, {bias}, {}}, {}}, {d, stride_d}};
  return launch<Gemm>(
      {{m, n, k}, {a, k / 2}, {b, k}, {metadata, Gemm::LayoutE::packed({m, words})}, epilogue});
}
