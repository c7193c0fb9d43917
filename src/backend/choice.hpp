#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace hingefit {

/// The backend that `compute` selects. Throws OptionError if it contradicts itself, and DeviceError if this
/// machine lacks the device that it names.
const Backend& choose_backend(const Compute& compute);

/// Whether a forward pass of so many rows is clearly sooner done on a GPU, once CUDA has started. The rates
/// behind this are fixed, so that a command gives the same bytes every time.
bool repays_a_gpu(const Networks& networks, std::int64_t rows);

/// `compute` with its device settled. Left to itself, it starts CUDA only for rows that repay that too.
Compute compute_for_prediction(const Networks& networks, std::int64_t rows, Compute compute);

/// Whether a training leaves its device to repays_a_gpu().
bool may_stay_on_the_cpu(const Compute& compute, const Communicator* ranks);
/// Whether the job's steps repay the copies and the waits, and starting CUDA unless that `has_started`.
bool repays_a_gpu(const Job& job, const RowSource& source, int threads, bool has_started);

std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source, const Compute& compute);
std::unique_ptr<Inference> make_inference(const Networks& networks, const Compute& compute);
std::unique_ptr<DifferentiableNetwork> make_network(const NetworkSpec& spec, const Compute& compute);

/// It starts no GPU to find out.
bool is_on_the_reference(const Compute& compute);
/// If the device `auto` has to pass over a GPU that is there, the reason.
std::optional<std::string> why_not_the_gpu(const Compute& compute);

}  // namespace hingefit
