// A CUDA program whose data never leaves the GPU: a kernel makes rows, and a model learns from them and then
// predicts, all on the program's own stream.

#include <cuda_runtime.h>

#include <cstdio>
#include <hingefit/hingefit.hpp>
#include <stdexcept>
#include <vector>

namespace {

constexpr int rows = 4096;
constexpr int threads = 256;

// How far a ball flies, from its speed and its angle.
__host__ __device__ void throw_ball(unsigned number, float* inputs, float* range) {
  inputs[0] = 5 + (static_cast<float>(number * 2654435761U) * 0x1p-32F * 25);
  inputs[1] = static_cast<float>(number * 3242174889U) * 0x1p-32F * 1.5F;
  *range = inputs[0] * inputs[0] * sinf(2 * inputs[1]) / 9.81F;
}

__global__ void simulate(unsigned first, float* inputs, float* ranges) {
  const unsigned row = (blockIdx.x * threads) + threadIdx.x;
  throw_ball(first + row, inputs + (2 * row), ranges + row);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// A few rows on the host fix the columns' scaling and the first weights.
hingefit::Model untrained_model() {
  std::vector<float> inputs(2 * rows);
  std::vector<float> ranges(rows);
  for (int row = 0; row < rows; ++row) throw_ball(row, &inputs[2 * row], &ranges[row]);
  const hingefit::Dataset sample(hingefit::MatrixView::row_major(inputs.data(), rows, 2),
                                 hingefit::MatrixView::row_major(ranges.data(), rows, 1));
  return hingefit::train(sample, {.preset = hingefit::Preset::plain, .hidden = {64, 64}, .epochs = 0}).model;
}

void run() {
  hingefit::DeviceTrainer trainer(untrained_model(), rows);
  cudaStream_t stream = nullptr;
  float* inputs = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaMalloc(&inputs, 4 * rows * sizeof(float)));
  float* ranges = inputs + (2 * rows);
  float* predicted = ranges + rows;

  for (unsigned step = 0; step < 2000; ++step) {
    simulate<<<rows / threads, threads, 0, stream>>>(step * rows, inputs, ranges);
    trainer.step(inputs, ranges, rows, stream);
  }
  check(cudaGetLastError());

  hingefit::DevicePredictor predictor(trainer.model());
  predictor.predict(inputs, rows, predicted, stream);
  float shown[2]{};
  check(cudaMemcpyAsync(shown, ranges, sizeof(float), cudaMemcpyDeviceToHost, stream));
  check(cudaMemcpyAsync(shown + 1, predicted, sizeof(float), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  std::printf("a ball flew %.2f m, and the model says %.2f m\n", shown[0], shown[1]);
  check(cudaFree(inputs));
  check(cudaStreamDestroy(stream));
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
