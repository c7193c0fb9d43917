// A fake cuBLAS with the real one's file name, so that the matmul's own loader finds it. It enforces the
// documented rules, and the project's: a workspace of its own, aligned operands, no rounded partial sums.

#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <tuple>
#include <vector>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/instructions.hpp"
#include "tests/emulator/internal.hpp"

struct cublasContext {
  int gpu = hingefit::emulator::current_gpu();
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
  bool exact_reductions = false;
  bool warmed_up = false;
};

namespace hingefit::emulator {
namespace {

// A batch of column-major matrices, as stored.
struct Operand {
  const void* data;
  cudaDataType type;
  int rows;
  int columns;
  int leading;
  int64_t stride;

  [[nodiscard]] int64_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  [[nodiscard]] Format format() const { return type == CUDA_R_16F ? Format::fp16 : Format::bf16; }
  [[nodiscard]] int64_t extent() const { return (int64_t{columns - 1} * leading) + rows; }
  [[nodiscard]] int64_t index(int batch, int row, int column) const {
    return (batch * stride) + (int64_t{column} * leading) + row;
  }

  void check(int batches) const {
    require(type == CUDA_R_32F || type == CUDA_R_16F || type == CUDA_R_16BF, "cuBLAS: type not modelled");
    require(leading >= rows, "cuBLAS: a leading dimension is less than the rows");
    require(extent() <= INT32_MAX, "cuBLAS: a matrix has 2^31 elements or more");
    require(reinterpret_cast<uintptr_t>(data) % 16 == 0 && leading * element_bytes() % 16 == 0 &&
                stride * element_bytes() % 16 == 0,
            "cuBLAS: a matrix is not aligned to 16 bytes");
    require(is_device_range(data, (((batches - 1) * stride) + extent()) * element_bytes()),
            "cuBLAS: a matrix overruns its device allocation");
  }

  [[nodiscard]] float get(int64_t at) const {
    if (type == CUDA_R_32F) return static_cast<const float*>(data)[at];
    return widen(format(), static_cast<const uint16_t*>(data)[at]);
  }

  void set(int64_t at, float value) const {
    if (type == CUDA_R_32F) {
      static_cast<float*>(const_cast<void*>(data))[at] = value;
    } else {
      static_cast<uint16_t*>(const_cast<void*>(data))[at] = static_cast<uint16_t>(pack(format(), value, 0));
    }
  }

  // One matrix of the batch, or its transpose, as packed column-major floats.
  [[nodiscard]] std::vector<float> read(int batch, bool transposed, bool tf32) const {
    std::vector<float> values(static_cast<size_t>(rows) * columns);
    for (int column = 0; column < columns; ++column) {
      for (int row = 0; row < rows; ++row) {
        float value = get(index(batch, row, column));
        // Cut off, not rounded: the worse of the two things that a GPU may do.
        if (tf32) value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~0x1fffU);
        values[transposed ? (int64_t{row} * columns) + column : (int64_t{column} * rows) + row] = value;
      }
    }
    return values;
  }
};

struct Matmul {
  Operand a;
  Operand b;
  Operand c;
  bool transpose_a;
  bool transpose_b;
  bool tf32;
  float alpha;
  float beta;
  int batches;
  std::optional<Operand> biases{};  // and then ReLU

  void operator()() const {
    const int64_t inner = transpose_a ? a.rows : a.columns;
    for (int batch = 0; batch < batches; ++batch) {
      const std::vector<float> left = a.read(batch, transpose_a, tf32);
      const std::vector<float> right = b.read(batch, transpose_b, tf32);
      for (int column = 0; column < c.columns; ++column) {
        std::vector<float> sums(c.rows);
        for (int64_t k = 0; k < inner; ++k) {
          const float factor = right[(column * inner) + k];
          for (int row = 0; row < c.rows; ++row) sums[row] += left[(k * c.rows) + row] * factor;
        }
        for (int row = 0; row < c.rows; ++row) {
          const int64_t at = c.index(batch, row, column);
          const float sum = (alpha * sums[row]) + (beta == 0 ? 0 : beta * c.get(at));
          c.set(at, biases ? std::max(sum + biases->get(row), 0.0F) : sum);
        }
      }
    }
    ++activity().matmuls;
  }
};

// What cuBLASLt's opaque structures hold here. A layout holds an Operand.
struct Description {
  cublasComputeType_t compute;
  cublasOperation_t op_a;
  cublasOperation_t op_b;
  cublasLtEpilogue_t epilogue;
  const void* biases;
};
struct Preference {
  uint32_t reductions;
  int aligned_operands;
};

template <class T, class Opaque>
T& inside(Opaque* opaque) {
  static_assert(sizeof(T) <= sizeof(Opaque));
  return *reinterpret_cast<T*>(opaque);
}

template <class T>
cublasStatus_t set_attribute(T& field, const void* value, size_t size) {
  require(size == sizeof field, "cuBLASLt: an attribute has the wrong size");
  std::memcpy(static_cast<void*>(&field), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

void check_and_enqueue(const Matmul& matmul, cublasContext& handle, cudaStream_t stream) {
  const auto& [a, b, c] = std::tie(matmul.a, matmul.b, matmul.c);
  require(c.rows > 0 && c.columns > 0 && a.rows > 0 && a.columns > 0 && matmul.batches > 0,
          "cuBLAS: an empty matmul");
  require(a.type == b.type && (c.type == a.type || c.type == CUDA_R_32F) &&
              (!matmul.tf32 || a.type == CUDA_R_32F),
          "cuBLAS: this combination of types is not supported");
  require(settings().compute_capability >= 80 || (!matmul.tf32 && a.type != CUDA_R_16BF),
          "cuBLAS: tf32 and bf16 need compute capability 8.0");
  for (const Operand& operand : {a, b, c}) operand.check(matmul.batches);
  require(matmul.batches == 1 || c.stride >= c.extent(), "cuBLAS: the results of a batch overlap");
  require(c.data != a.data && c.data != b.data, "cuBLAS: the result overwrites an operand");
  require(handle.warmed_up || !is_capturing(), "cuBLAS: a handle's first matmul was captured");
  handle.warmed_up = true;
  enqueue(stream, matmul);
}

bool is_tf32(cublasComputeType_t compute) {
  require(compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_FAST_TF32,
          "cuBLAS: sums not modelled");
  return compute == CUBLAS_COMPUTE_32F_FAST_TF32;
}

}  // namespace
}  // namespace hingefit::emulator

using namespace hingefit::emulator;

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : "the resource allocation failed";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  require(!is_capturing(), "cuBLAS: a handle was created during a capture");
  if (activity().allocations++ == settings().failing_allocation) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasContext;
  count_resource(1);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  require(handle->gpu == current_gpu(), "cuBLAS: a handle was destroyed while another GPU was current");
  finish_all_streams();
  delete handle;
  count_resource(-1);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0 && is_device_range(workspace, bytes),
          "cuBLAS: the workspace is not device memory aligned to 256 bytes");
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  require(mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, "cuBLAS: math mode not modelled");
  handle->exact_reductions = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k, const void* alpha,
                                          const void* a, cudaDataType a_type, int lda, long long a_stride,
                                          const void* b, cudaDataType b_type, int ldb, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batches, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  const bool ta = op_a != CUBLAS_OP_N;
  const bool tb = op_b != CUBLAS_OP_N;
  const Matmul matmul{.a = {a, a_type, ta ? k : m, ta ? m : k, lda, a_stride},
                      .b = {b, b_type, tb ? n : k, tb ? k : n, ldb, b_stride},
                      .c = {c, c_type, m, n, ldc, c_stride},
                      .transpose_a = ta,
                      .transpose_b = tb,
                      .tf32 = is_tf32(compute),
                      .alpha = *static_cast<const float*>(alpha),
                      .beta = *static_cast<const float*>(beta),
                      .batches = batches};
  require(algorithm == CUBLAS_GEMM_DEFAULT, "cuBLAS: algorithm not modelled");
  require(handle->has_workspace, "cuBLAS: no workspace; cublasSetStream discards it");
  require(handle->exact_reductions, "cuBLAS: sums in reduced precision are allowed");
  check_and_enqueue(matmul, *handle, handle->stream);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t /*size*/,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading) {
  inside<Operand>(layout) = {
      nullptr, type, static_cast<int>(rows), static_cast<int>(columns), static_cast<int>(leading), 0};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t description, size_t /*size*/,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  require(scale == CUDA_R_32F, "cuBLASLt: scale not modelled");
  inside<Description>(description) = {compute, CUBLAS_OP_N, CUBLAS_OP_N, CUBLASLT_EPILOGUE_DEFAULT, nullptr};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t description,
                                              cublasLtMatmulDescAttributes_t name, const void* value,
                                              size_t size) {
  auto& fields = inside<Description>(description);
  switch (name) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set_attribute(fields.op_a, value, size);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set_attribute(fields.op_b, value, size);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set_attribute(fields.epilogue, value, size);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set_attribute(fields.biases, value, size);
    default: fail("cuBLASLt: attribute not modelled");
  }
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference, size_t /*size*/) {
  inside<Preference>(preference) = {CUBLASLT_REDUCTION_SCHEME_MASK, 0};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t size) {
  auto& fields = inside<Preference>(preference);
  if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
    return set_attribute(fields.reductions, value, size);
  if (name >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES &&
      name <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    ++fields.aligned_operands;
  return CUBLAS_STATUS_SUCCESS;
}

// Narrow results get no algorithm, so that the tests take both ways.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/,
                                              cublasLtMatmulDesc_t /*description*/,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t /*results*/[], int* found) {
  const auto& fields = inside<Preference>(preference);
  require(fields.reductions == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
          "cuBLASLt: sums in reduced precision are allowed");
  require(fields.aligned_operands == 4, "cuBLASLt: an operand is taken to be aligned to 256 bytes");
  *found = inside<Operand>(c).rows > 56 ? 1 : 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t of_a, const void* b,
                              cublasLtMatrixLayout_t of_b, const void* beta, const void* c,
                              cublasLtMatrixLayout_t of_c, void* d, cublasLtMatrixLayout_t of_d,
                              const cublasLtMatmulAlgo_t* /*algorithm*/, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const auto& fields = inside<Description>(description);
  require(c == d && of_c == of_d && fields.epilogue == CUBLASLT_EPILOGUE_RELU_BIAS,
          "cuBLASLt: matmul not modelled");
  require(is_device_range(workspace, workspace_bytes), "cuBLASLt: the workspace is not device memory");
  const auto at = [](const void* data, cublasLtMatrixLayout_t layout) {
    Operand operand = inside<Operand>(layout);
    operand.data = data;
    return operand;
  };
  const Operand result = at(d, of_d);
  const Operand biases{fields.biases, result.type, result.rows, 1, result.leading, 0};
  biases.check(1);
  check_and_enqueue({.a = at(a, of_a),
                     .b = at(b, of_b),
                     .c = result,
                     .transpose_a = fields.op_a != CUBLAS_OP_N,
                     .transpose_b = fields.op_b != CUBLAS_OP_N,
                     .tf32 = is_tf32(fields.compute),
                     .alpha = *static_cast<const float*>(alpha),
                     .beta = *static_cast<const float*>(beta),
                     .batches = 1,
                     .biases = biases},
                    *reinterpret_cast<cublasContext*>(handle), stream);
  return CUBLAS_STATUS_SUCCESS;
}
