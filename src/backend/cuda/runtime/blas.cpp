#include "backend/cuda/runtime/blas.hpp"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <vector>

#include "backend/cuda/runtime/shared_library.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "kernels/math/random.hpp"

namespace hingefit::cuda {
namespace {

// The header overloads this function for C++, so decltype cannot name it.
using BatchedMatmul = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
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
  decltype(static_cast<BatchedMatmul*>(cublasGemmStridedBatchedEx)) multiply =
      file.find<BatchedMatmul>("cublasGemmStridedBatchedEx");
  // From cuBLASLt, which cuBLAS loads.
  HINGEFIT_FUNCTION(start_layout, cublasLtMatrixLayoutInit_internal);
  HINGEFIT_FUNCTION(start_description, cublasLtMatmulDescInit_internal);
  HINGEFIT_FUNCTION(describe_matmul, cublasLtMatmulDescSetAttribute);
  HINGEFIT_FUNCTION(start_preference, cublasLtMatmulPreferenceInit_internal);
  HINGEFIT_FUNCTION(prefer, cublasLtMatmulPreferenceSetAttribute);
  HINGEFIT_FUNCTION(find_algorithm, cublasLtMatmulAlgoGetHeuristic);
  HINGEFIT_FUNCTION(multiply_described, cublasLtMatmul);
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

cublasComputeType_t compute_type_of(Precision precision) {
  return precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

// Of a row-major matrix, as cuBLAS sees it.
cublasLtMatrixLayoutOpaque_t layout_of(const Matrices& matrix, cudaDataType type, int rows, int columns,
                                       bool transposed) {
  cublasLtMatrixLayoutOpaque_t layout{};
  check(library().start_layout(&layout, sizeof layout, type, transposed ? rows : columns,
                               transposed ? columns : rows, matrix.row_stride),
        "describing a matrix");
  return layout;
}

cublasLtMatmulDescOpaque_t description_with_relu(const Blas::Matmul& matmul, Precision precision,
                                                 const void* biases) {
  cublasLtMatmulDescOpaque_t description{};
  check(library().start_description(&description, sizeof description, compute_type_of(precision), CUDA_R_32F),
        "describing a matmul");
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    check(library().describe_matmul(&description, name, static_cast<const void*>(&value), sizeof value),
          "describing a matmul");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, operation(matmul.transpose_b));
  set(CUBLASLT_MATMUL_DESC_TRANSB, operation(matmul.transpose_a));
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS);
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, biases);
  return description;
}

cublasLtMatmulPreferenceOpaque_t preference_within(std::uint64_t workspace_bytes) {
  cublasLtMatmulPreferenceOpaque_t preference{};
  check(library().start_preference(&preference, sizeof preference), "describing a matmul");
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(library().prefer(&preference, name, &value, sizeof value), "describing a matmul");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto name :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(name, std::uint32_t{16});
  }
  return preference;
}

}  // namespace

Blas::Blas(Context& context, Precision precision)
    : context_(&context), precision_(precision), workspace_(context.blas_workspace()) {}

Blas::~Blas() {
  try {
    // cuBLAS wants the handle's GPU current for as long as the handle lives.
    const CurrentGpu current(context_->gpu_index());
    handle_.reset();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the GPU has failed, as was reported.
  }
}

void Blas::destroy(cublasContext* handle) { library().destroy(handle); }

void Blas::prepare_handle() {
  cudaStream_t stream = context_->stream();
  if (!handle_) {
    cublasHandle_t handle = nullptr;
    check(library().create(&handle), "starting");
    handle_.reset(handle);
    check(library().set_math_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
          "setting the math mode");
  }
  if (stream_ == stream) return;
  // In this order: setting the stream discards the workspace.
  check(library().set_stream(handle_.get(), stream), "setting the stream");
  check(library().set_workspace(handle_.get(), workspace_.data(), workspace_.size()),
        "setting the workspace");
  stream_ = stream;
}

void Blas::multiply(const Matmul& matmul) {
  prepare_handle();
  const cudaDataType type = type_of(precision_);
  const float one = 1;
  const float keep = matmul.accumulate ? 1 : 0;
  const auto& [a, b, c] = std::tie(matmul.a, matmul.b, matmul.c);
  // cuBLAS is column-major, and so sees every matrix transposed: it is asked for c' = b' a'.
  const cublasStatus_t status = library().multiply(
      handle_.get(), operation(matmul.transpose_b), operation(matmul.transpose_a), matmul.columns,
      matmul.rows, matmul.inner, &one, b.data, type, b.row_stride, b.matrix_stride, a.data, type,
      a.row_stride, a.matrix_stride, &keep, c.data, matmul.float_result ? CUDA_R_32F : type, c.row_stride,
      c.matrix_stride, matmul.count, compute_type_of(precision_), CUBLAS_GEMM_DEFAULT);
  check(status, "multiplying matrices");
}

bool Blas::multiply_with_relu(const Matmul& matmul, const void* biases) {
  if (matmul.count > 1 || matmul.float_result || matmul.accumulate) return false;
  prepare_handle();
  // A cuBLAS handle is documented to serve as one for cuBLASLt.
  auto* handle = reinterpret_cast<cublasLtHandle_t>(handle_.get());
  const cudaDataType type = type_of(precision_);
  auto a = layout_of(matmul.a, type, matmul.rows, matmul.inner, matmul.transpose_a);
  auto b = layout_of(matmul.b, type, matmul.inner, matmul.columns, matmul.transpose_b);
  auto c = layout_of(matmul.c, type, matmul.rows, matmul.columns, false);
  auto description = description_with_relu(matmul, precision_, biases);
  auto preference = preference_within(workspace_.size());
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status =
      library().find_algorithm(handle, &description, &b, &a, &c, &c, &preference, 1, &best, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "choosing a matmul's kernel");
  if (found == 0) return false;
  const float one = 1;
  const float zero = 0;
  check(library().multiply_described(handle, &description, &one, matmul.b.data, &b, matmul.a.data, &a, &zero,
                                     matmul.c.data, &c, matmul.c.data, &c, &best.algo, workspace_.data(),
                                     workspace_.size(), context_->stream()),
        "multiplying matrices");
  return true;
}

double measure_matmul_flops(int gpu_index, Precision precision) {
  constexpr int side = 4096;
  constexpr int matmuls_per_round = 8;
  const std::int64_t bytes = std::int64_t{side} * side * bytes_per_value(precision);
  Context context(gpu_index);
  Blas blas(context, precision);
  const auto memory = context.allocate<std::byte>(3 * bytes);
  // Zeros draw less power than real data, and so run faster. These bits are ordinary numbers in every
  // precision.
  std::vector<std::uint64_t> words(bytes / 8);
  for (std::size_t i = 0; i < words.size(); ++i)
    words[i] = (math::Random(0).bits(i) & 0x83ff83ff83ff83ff) | 0x3800380038003800;
  for (int index = 0; index < 2; ++index)
    context.upload(reinterpret_cast<std::uint64_t*>(memory.get() + (index * bytes)), words.data(),
                   std::ssize(words));
  const auto matrix = [&](int index) {
    return Matrices{.data = memory.get() + (index * bytes), .row_stride = side};
  };
  double best = 0;
  for (int round = 0; round < 6; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < matmuls_per_round; ++i) {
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
    best = std::max(best, 2.0 * side * side * side * matmuls_per_round / elapsed.count());
  }
  return best;
}

}  // namespace hingefit::cuda
