#include "backend/choice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "hingefit/errors.hpp"
#include "support/threads.hpp"

namespace hingefit {
namespace {

using Kind = Device::Kind;

struct NamedDevice {
  std::string_view name;
  Kind kind;
  const Backend& (*backend)();
};

// In order of preference.
constexpr std::array<NamedDevice, 3> devices{{
    {.name = "cuda", .kind = Kind::cuda, .backend = cuda_backend},
    {.name = "cpu", .kind = Kind::cpu, .backend = cpu_backend},
    {.name = "reference", .kind = Kind::reference, .backend = reference_backend},
}};

const NamedDevice& device_of_engine(const std::string& engine) {
  for (const NamedDevice& device : devices) {
    for (const EngineKind& kind : device.backend().engines()) {
      if (kind.name == engine) return device;
    }
  }
  throw OptionError(
      fmt::format("no engine is called \"{}\"; this build has {}", engine, fmt::join(engine_names(), ", ")));
}

const NamedDevice& choose_device(const Compute& compute) {
  const auto of_kind = [](Kind kind) { return std::ranges::find(devices, kind, &NamedDevice::kind); };
  const Kind wanted = compute.device.kind;
  if (!compute.engine.empty()) {
    const NamedDevice& device = device_of_engine(compute.engine);
    if (wanted != Kind::automatic && wanted != device.kind) {
      throw OptionError(
          fmt::format("engine {} does not run on device {}", compute.engine, of_kind(wanted)->name));
    }
    return device;
  }
  if (wanted != Kind::automatic) return *of_kind(wanted);
  if (compute.precision == Precision::fp64) return *of_kind(Kind::reference);
  return *of_kind(cuda_backend().obstacle(compute.device.index) ? Kind::cpu : Kind::cuda);
}

bool is_left_open(const Compute& compute) {
  return compute.device.kind == Kind::automatic && compute.engine.empty() &&
         compute.precision != Precision::fp64;
}

// Of a modest GPU, since nothing is known of this one before CUDA starts.
constexpr double gpu_flops = 1e13;
constexpr double seconds_per_copied_value = 0.5e-9;
constexpr double seconds_to_start_cuda = 0.5;

bool repays(const Networks& networks, std::int64_t rows, double start_seconds) {
  constexpr double host_flops = 4e11;
  constexpr double set_up_seconds = 3e-3;
  constexpr double margin = 1.5;
  const Architecture& architecture = networks.architecture;
  const auto count = static_cast<double>(rows);
  const double members = networks.members();
  const double flops = 2 * count * members * static_cast<double>(architecture.weight_count());
  const double copied = (count * (architecture.inputs() + (members * architecture.outputs()))) +
                        static_cast<double>(networks.parameters.size());
  const double on_gpu =
      start_seconds + set_up_seconds + (copied * seconds_per_copied_value) + (flops / gpu_flops);
  return flops / host_flops > margin * on_gpu;
}

}  // namespace

Device Device::parse(std::string_view name) {
  if (name == "auto") return {};
  for (const NamedDevice& device : devices) {
    if (name == device.name) return {.kind = device.kind};
  }
  if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
    int index = 0;
    const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), index);
    if (error == std::errc() && end == name.end() && index >= 0) return cuda(index);
  }
  throw OptionError(fmt::format("device \"{}\" is not auto, cpu, cuda, cuda:N or reference", name));
}

std::vector<std::string> engine_names() {
  std::vector<std::string> names;
  for (const NamedDevice& device : devices) {
    for (const EngineKind& kind : device.backend().engines()) names.emplace_back(kind.name);
  }
  return names;
}

const Backend& choose_backend(const Compute& compute) {
  if (compute.threads < 0) {
    throw OptionError(fmt::format("--threads is {}; it cannot be negative", compute.threads));
  }
  const NamedDevice& device = choose_device(compute);
  if (compute.precision == Precision::fp64 && device.kind != Kind::reference) {
    throw UnsupportedError("only the reference engine computes in fp64; use --device reference");
  }
  if (const auto obstacle = device.backend().obstacle(compute.device.index)) {
    throw DeviceError(fmt::format("device {} cannot be used: {}", device.name, *obstacle));
  }
  return device.backend();
}

bool is_on_the_reference(const Compute& compute) {
  return !is_left_open(compute) && choose_device(compute).kind == Kind::reference;
}

std::optional<std::string> why_not_the_gpu(const Compute& compute) {
  if (!is_left_open(compute) || !cuda_backend().is_present()) return std::nullopt;
  return cuda_backend().obstacle(compute.device.index);
}

bool repays_a_gpu(const Networks& networks, std::int64_t rows) { return repays(networks, rows, 0); }

Compute compute_for_prediction(const Networks& networks, std::int64_t rows, Compute compute) {
  compute.device.kind = is_left_open(compute) && !repays(networks, rows, seconds_to_start_cuda)
                            ? Kind::cpu
                            : choose_device(compute).kind;
  return compute;
}

bool may_stay_on_the_cpu(const Compute& compute, const Communicator* ranks) {
  // Only a GPU has lower precisions, tuning may name its choices, and ranks must all decide alike.
  return is_left_open(compute) && compute.precision == Precision::fp32 && compute.tuning.empty() &&
         ranks == nullptr;
}

bool repays_a_gpu(const Job& job, const RowSource& source, int threads, bool has_started) {
  constexpr double core_flops = 1e11;
  constexpr double flops_for_a_core = 4e6;
  constexpr double set_up_seconds = 0.02;
  constexpr double least_step_seconds = 12e-6;
  constexpr double wait_seconds = 100e-6;
  const auto members = static_cast<double>(job.members.size());
  const double flops =
      job.architecture.training_flops_per_row() * static_cast<double>(job.batching.batch_size) * members;
  const double cores =
      std::min<double>(thread_allowance(threads), std::max(members, flops / flops_for_a_core));
  const auto epochs = static_cast<double>(job.epochs);
  const double steps = epochs * static_cast<double>(job.batching.steps_per_epoch());
  const double on_cpu = steps * flops / (core_flops * std::pow(cores, 0.75));

  // L-BFGS has an engine for each member, and takes its steps on the host.
  const double engines =
      job.optimizer.kind == Optimizer::lbfgs || job.optimizer.kind == Optimizer::bfgs ? members : 1;
  const RowShape& shape = source.shape();
  const double copied =
      source.formula() ? 0 : static_cast<double>(shape.rows) * (shape.inputs + shape.targets);
  const double on_gpu = (has_started ? 0 : seconds_to_start_cuda) + (steps * flops / gpu_flops) +
                        (engines * (set_up_seconds + (copied * seconds_per_copied_value) +
                                    (steps * least_step_seconds) + (epochs * wait_seconds)));
  return on_gpu < on_cpu;
}

std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source, const Compute& compute) {
  return choose_backend(compute).make_engine(job, source, compute);
}

std::unique_ptr<Inference> make_inference(const Networks& networks, const Compute& compute) {
  return choose_backend(compute).make_inference(networks, compute);
}

std::unique_ptr<DifferentiableNetwork> make_network(const NetworkSpec& spec, const Compute& compute) {
  return choose_backend(compute).make_network(spec, compute);
}

}  // namespace hingefit
