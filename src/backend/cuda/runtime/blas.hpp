#pragma once

#include <cstdint>

#include "backend/cuda/runtime/context.hpp"
#include "hingefit/choices.hpp"
#include "kernels/cuda/matrices.hpp"

struct cublasContext;

namespace hingefit::cuda {

/// Batches of row-major matmuls c = a b, with fp32 accumulation. The first matmul loads cuBLAS.
class Blas {
 public:
  struct Matmul {
    Matrices a;  ///< rows x inner, or the reverse if transposed.
    Matrices b;  ///< inner x columns, likewise.
    Matrices c;
    int rows = 0;
    int columns = 0;
    int inner = 0;
    int count = 1;
    bool transpose_a = false;
    bool transpose_b = false;
    bool float_result = false;  ///< Otherwise c is in the working precision, as a and b are.
    bool accumulate = false;
  };

  Blas(Context& context, Precision precision);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  /// Queues the matmuls. The first call must not be captured.
  void multiply(const Matmul& matmul);
  /// The same for c = max(a b + biases, 0), with a bias for each column in c's precision. Queues nothing, and
  /// returns false, if cuBLAS has no kernel that does it all.
  [[nodiscard]] bool multiply_with_relu(const Matmul& matmul, const void* biases);

 private:
  static void destroy(cublasContext* handle);
  /// Makes the handle if there is none, and points it at the context's stream.
  void prepare_handle();

  const Context* context_;
  Precision precision_;
  std::span<std::byte> workspace_;
  std::optional<cudaStream_t> stream_;  ///< The handle's.
  Owned<cublasContext*, destroy> handle_;
};

/// The best rate of cuBLAS on large square matrices, which stands for the GPU's peak. The GPU must be
/// current.
double measure_matmul_flops(int gpu_index, Precision precision);

}  // namespace hingefit::cuda
