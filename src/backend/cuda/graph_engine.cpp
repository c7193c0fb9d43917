#include "backend/cuda/graph_engine.hpp"

#include <algorithm>
#include <bit>

namespace hingefit::cuda {
namespace {

StepSums as_sums(const GradientSums& exchange, const DeviceNetworks& networks) {
  const auto at = [&](std::int64_t offset, std::int64_t member_stride) {
    return Partials{.data = exchange.data(), .member_stride = member_stride}.from(offset);
  };
  StepSums totals{.loss = at(networks.master().size(), 1)};
  for (const Layer& layer : networks.layout().padded) {
    totals.layers.push_back({.weights = at(layer.weight_offset, networks.layout().size()),
                             .biases = at(layer.bias_offset(), networks.layout().size())});
  }
  return totals;
}

}  // namespace

GraphEngine::GraphEngine(const TrainingSetup& setup, const MakePass& make_pass)
    : DeviceEngine(setup, make_pass),
      exchange_(job().communicator == nullptr
                    ? std::nullopt
                    : std::make_optional<GradientSums>(context(), networks(), pass().sums())),
      totals_(exchange_ ? as_sums(*exchange_, networks()) : pass().sums()),
      pieces_(context(), cut_into_pieces(networks().layout(), totals_, job())),
      window_(context().allocate<Step>(pass().steps_per_graph())),
      steps_done_(context().allocate<int>(1)) {}

// Libraries set themselves up on first use, which a capture does not allow.
void GraphEngine::warm_up() {
  pieces_.upload(context());
  pass().enqueue_gradients({.data = training_rows(), .step = steps()}, grad_scale());
  if (!exchange_) return;
  exchange_->prepare();
  all_reduce().enqueue(exchange_->data(), exchange_->size());
}

void GraphEngine::enqueue_steps(int count) {
  if (graphs_.empty()) warm_up();
  context().zero(steps_done_.get(), 1);
  while (count > 0) {
    // Powers of two, so that a few graphs serve runs of any length.
    const int length = static_cast<int>(std::bit_floor<unsigned>(std::min(count, pass().steps_per_graph())));
    if (!graphs_.contains(length)) graphs_.emplace(length, capture(length));
    check(cudaGraphLaunch(graphs_.at(length).get(), context().stream()), "launching a graph");
    count -= length;
  }
}

GraphEngine::Graph GraphEngine::capture(int count) {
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
    enqueue_next_steps(context(), steps(), steps_done_.get(), window_.get(), count);
    for (int i = 0; i < count; ++i) enqueue_step(window_.get() + i, i > 0);
  } catch (...) {
    end_capture();
    throw;
  }
  check(end_capture(), "recording a graph");
  cudaGraphExec_t graph = nullptr;
  check(cudaGraphInstantiate(&graph, recording.get(), 0), "preparing a graph");
  return Graph(graph);
}

void GraphEngine::enqueue_step(const Step* step, bool follows_update) {
  pass().enqueue_gradients({.data = training_rows(), .step = step, .follows_update = follows_update},
                           grad_scale());
  enqueue_encoder_step(step);
  const UpdateArguments update{.pieces = pieces_.data(),
                               .piece_count = pieces_.size(),
                               .loss = totals_.loss,
                               .state = optimizer_state(),
                               .optimizer = job().optimizer,
                               .members = training_rows().members,
                               .inverse_grad_scale = 1 / grad_scale(),
                               .step = step};
  if (!exchange_) return pass().enqueue_sum(context(), networks(), update);
  pass().enqueue_sum(context(), networks(), exchange_->arguments(step));
  all_reduce().enqueue(exchange_->data(), exchange_->size());
  enqueue_update(context(), networks(), update);
}

}  // namespace hingefit::cuda
