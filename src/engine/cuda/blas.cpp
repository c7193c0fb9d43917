#include "engine/cuda/blas.hpp"

#include <cublas_v2.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <tuple>

#include "engine/cuda/shared_library.hpp"
#include "engine/cuda/sizes.hpp"

namespace hingefit::cuda {
namespace {

// The header overloads this function for C++, so decltype cannot name it.
using BatchedProduct = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                      const void*, const void*, cudaDataType, int, long long, const void*,
                                      cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                      long long, int, cublasComputeType_t, cublasGemmAlgo_t);

struct Library {
  SharedLibrary file{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR)};
  HINGEFIT_FUNCTION(create, cublasCreate_v2);
  HINGEFIT_FUNCTION(destroy, cublasDestroy_v2);
  HINGEFIT_FUNCTION(set_stream, cublasSetStream_v2);
  HINGEFIT_FUNCTION(set_workspace, cublasSetWorkspace_v2);
  HINGEFIT_FUNCTION(set_math_mode, cublasSetMathMode);
  HINGEFIT_FUNCTION(describe, cublasGetStatusString);
  // The cast has the compiler check the type against the header.
  decltype(static_cast<BatchedProduct*>(cublasGemmStridedBatchedEx)) multiply =
      file.find<BatchedProduct>("cublasGemmStridedBatchedEx");
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

void check(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message = fmt::format("cuBLAS failed while {}: {}", doing, library().describe(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw DeviceMemoryError(message);
  throw DeviceError(message);
}

cudaDataType type_of(Precision precision) {
  if (precision == Precision::fp16) return CUDA_R_16F;
  return precision == Precision::bf16 ? CUDA_R_16BF : CUDA_R_32F;
}

}  // namespace

Blas::Blas(Context& context, Precision precision)
    : context_(&context),
      precision_(precision),
      workspace_bytes_(std::size_t{context.card().compute_capability >= 90 ? 32U : 4U} << 20),
      workspace_(context.allocate<std::byte>(static_cast<std::int64_t>(workspace_bytes_))) {}

Blas::~Blas() {
  try {
    // cuBLAS wants the handle's card current for as long as the handle lives.
    const CurrentCard current(context_->card_index());
    handle_.reset();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the card has failed, as was reported.
  }
}

void Blas::destroy(cublasContext* handle) { library().destroy(handle); }

void Blas::create_handle() {
  cudaStream_t stream = context_->stream();
  cublasHandle_t handle = nullptr;
  check(library().create(&handle), "starting");
  handle_.reset(handle);
  // In this order: setting the stream discards the workspace.
  check(library().set_stream(handle, stream), "setting the stream");
  check(library().set_workspace(handle, workspace_.get(), workspace_bytes_), "setting the workspace");
  check(library().set_math_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "setting the math mode");
}

void Blas::multiply(const Product& product) {
  if (!handle_) create_handle();
  const auto operation = [](bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const cudaDataType type = type_of(precision_);
  const float one = 1;
  const float keep = product.accumulate ? 1 : 0;
  const auto& [a, b, c] = std::tie(product.a, product.b, product.c);
  // cuBLAS is column-major, and so sees every matrix transposed: it is asked for c' = b' a'.
  const cublasStatus_t status = library().multiply(
      handle_.get(), operation(product.transpose_b), operation(product.transpose_a), product.columns,
      product.rows, product.inner, &one, b.data, type, b.row_stride, b.matrix_stride, a.data, type,
      a.row_stride, a.matrix_stride, &keep, c.data, product.float_result ? CUDA_R_32F : type, c.row_stride,
      c.matrix_stride, product.count,
      precision_ == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  check(status, "multiplying matrices");
}

double measure_product_flops(int card_index, Precision precision) {
  constexpr int side = 4096;
  constexpr int products_per_round = 8;
  const std::int64_t bytes = std::int64_t{side} * side * bytes_per_value(precision);
  Context context(card_index);
  Blas blas(context, precision);
  const auto memory = context.allocate<std::byte>(3 * bytes);
  context.zero(memory.get(), 3 * bytes);
  const auto matrix = [&](int index) {
    return Matrices{.data = memory.get() + (index * bytes), .row_stride = side};
  };
  double best = 0;
  for (int round = 0; round < 6; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < products_per_round; ++i) {
      blas.multiply({.a = matrix(0),
                     .b = matrix(1),
                     .c = matrix(2),
                     .rows = side,
                     .columns = side,
                     .inner = side,
                     .transpose_b = true});
    }
    context.wait();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * side * side * side * products_per_round / elapsed.count());
  }
  return best;
}

}  // namespace hingefit::cuda
