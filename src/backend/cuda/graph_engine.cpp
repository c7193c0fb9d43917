#include "backend/cuda/graph_engine.hpp"

#include <algorithm>
#include <bit>

namespace hingefit::cuda {

GraphEngine::GraphEngine(const TrainingSetup& setup, int padding, int steps_per_graph)
    : DeviceEngine(setup, padding),
      steps_per_graph_(steps_per_graph),
      window_(context().allocate<Step>(steps_per_graph)),
      steps_done_(context().allocate<int>(1)) {}

void GraphEngine::set_sums(const StepSums& sums) {
  std::vector<UpdatePiece> pieces = cut_into_pieces(networks().layout(), sums);
  own_pieces_ = static_cast<int>(pieces.size());
  loss_ = sums.loss;
  if (job().communicator != nullptr) {
    exchange_ = context().allocate<float>(exchange_size());
    const auto at = [&](std::int64_t offset) {
      return Partials{.data = exchange_.get() + offset, .member_stride = networks().layout().size()};
    };
    StepSums totals;
    for (const Layer& layer : networks().layout().padded) {
      totals.layers.push_back({.weights = at(layer.weight_offset), .biases = at(layer.bias_offset())});
    }
    std::ranges::copy(cut_into_pieces(networks().layout(), totals), std::back_inserter(pieces));
  }
  pieces_.emplace(context(), std::move(pieces));
}

// Libraries set themselves up on first use, which a capture does not allow.
void GraphEngine::warm_up(const Step* step) {
  pieces_->upload(context());
  enqueue_gradients(step, false);
  if (job().communicator == nullptr) return;
  context().zero(exchange_.get(), exchange_size());
  all_reduce().enqueue(exchange_.get(), exchange_size());
}

void GraphEngine::enqueue_steps(const Step* steps, int count) {
  if (graphs_.empty()) warm_up(steps);
  context().zero(steps_done_.get(), 1);
  while (count > 0) {
    // Powers of two, so that a few graphs serve runs of any length.
    const int length = static_cast<int>(std::bit_floor<unsigned>(std::min(count, steps_per_graph_)));
    if (!graphs_.contains(length)) graphs_.emplace(length, capture(steps, length));
    check(cudaGraphLaunch(graphs_.at(length).get(), context().stream()), "launching a graph");
    count -= length;
  }
}

GraphEngine::Graph GraphEngine::capture(const Step* steps, int count) {
  cudaStream_t stream = context().stream();
  Owned<cudaGraph_t, cudaGraphDestroy> recording;
  const auto end_capture = [&] {
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream, &graph);
    recording.reset(graph);
    return status;
  };
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "recording a graph");
  try {
    enqueue_graph_body(steps, count);
  } catch (...) {
    end_capture();
    throw;
  }
  check(end_capture(), "recording a graph");
  cudaGraphExec_t graph = nullptr;
  check(cudaGraphInstantiate(&graph, recording.get(), 0), "preparing a graph");
  return Graph(graph);
}

void GraphEngine::enqueue_graph_body(const Step* steps, int count) {
  enqueue_next_steps(context(), steps, steps_done_.get(), window_.get(), count);
  for (const Step& step : std::span(window_.get(), count)) {
    enqueue_gradients(&step, &step != window_.get());
    enqueue_sum_and_update(&step);
  }
}

void GraphEngine::enqueue_sum_and_update(const Step* step) {
  UpdateArguments arguments{.pieces = pieces_->data(),
                            .piece_count = own_pieces_,
                            .loss = loss_,
                            .state = optimizer_state(),
                            .optimizer = job().optimizer,
                            .members = training_rows().members,
                            .inverse_grad_scale = 1 / grad_scale(),
                            .step = step,
                            .sums = exchange_.get(),
                            .first_loss = networks().master().size()};
  enqueue_sum(arguments);
  if (job().communicator == nullptr) return;
  all_reduce().enqueue(exchange_.get(), exchange_size());
  arguments.pieces += own_pieces_;
  arguments.piece_count = pieces_->size() - own_pieces_;
  arguments.loss = {.data = exchange_.get() + arguments.first_loss, .member_stride = 1};
  arguments.sums = nullptr;
  enqueue_update(context(), networks(), arguments);
}

}  // namespace hingefit::cuda
