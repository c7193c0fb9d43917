#include "hingefit/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/calibration_fit.hpp"
#include "bench/workload.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/output_file.hpp"

namespace hingefit {
namespace {

// A kernel that is estimated to be so much slower than the best will not be chosen on any GPU.
constexpr double most_excess = 8;

// Jobs take turns at being narrow or wide, alone or in a group, and in each precision.
TunedJob draw_job(int number) {
  auto size = [random = math::Random(number), draw = std::uint64_t{0}](double low, double high) mutable {
    return static_cast<int>(std::lround(low * std::pow(high / low, random.uniform(draw++))));
  };
  const bool is_wide = number / 2 % 2 == 1;
  const bool is_group = number % 3 == 2;
  TunedJob job{.layers = {size(2, is_wide ? 800 : 64)},
               .batch_size = is_group ? size(64, 1024) : size(128, 1 << 17),
               .models = is_group ? size(4, is_wide ? 16 : 256) : 1,
               .precision = number % 2 == 1     ? Precision::fp16
                            : number % 16 == 14 ? Precision::tf32
                                                : Precision::fp32};
  const int depth = size(1, 4);
  job.layers.insert(job.layers.end(), depth, is_wide ? size(128, 768) : size(8, 128));
  job.layers.push_back(number % 5 < 3 ? 1 : size(2, 16));
  return job;
}

std::vector<Timing> time_candidates(const TunedJob& job, Activation activation, const Backend& backend,
                                    int gpu) {
  const conformance::Problem problem =
      workload({job.layers, activation}, job.batch_size, job.models, 1 << 21);
  std::vector<KernelOption> candidates =
      backend.candidates(problem.job, {.device = Device::cuda(gpu), .precision = job.precision});
  std::ranges::sort(candidates, {}, &KernelOption::clocks);
  std::vector<Timing> timings;
  for (const KernelOption& candidate : candidates) {
    if (candidate.clocks > most_excess * candidates.front().clocks) break;
    timings.push_back(
        {candidate.kernel, candidate.clocks, StepTimer(problem, candidate.compute).seconds_per_step()});
  }
  return timings;
}

double excess_with(const Calibration& calibration, const std::vector<std::vector<Timing>>& jobs) {
  double sum = 0;
  for (const std::vector<Timing>& timings : jobs) {
    const auto estimate = [&](const Timing& timing) {
      return calibration.apply(timing.kernel, timing.clocks);
    };
    sum += std::log(std::ranges::min(timings, {}, estimate).seconds /
                    std::ranges::min(timings, {}, &Timing::seconds).seconds);
  }
  return std::exp(sum / static_cast<double>(jobs.size()));
}

}  // namespace

TuneResult tune(const TuneOptions& options) {
  if (options.jobs < 1) throw OptionError(fmt::format("--jobs is {}; it must be at least 1", options.jobs));
  const Backend& backend = choose_backend({.device = Device::cuda(options.gpu)});
  TuneResult result{.file = backend.calibration_path(options.gpu)};
  if (result.file.empty())
    throw OutputError("there is no home folder; name one for calibrations in HINGEFIT_CALIBRATIONS");
  std::error_code reported_by_opening;
  std::filesystem::create_directories(result.file.parent_path(), reported_by_opening);
  OutputFile file(result.file);

  std::vector<std::vector<Timing>> of_job;
  std::vector<Timing> all;
  for (int number = 0; number < options.jobs; ++number) {
    TunedJob& job = result.jobs.emplace_back(draw_job(number));
    const Activation activation = number % 7 < 4 ? Activation::relu : Activation::silu;
    for (const Timing& timing : of_job.emplace_back(time_candidates(job, activation, backend, options.gpu))) {
      job.timings.push_back({timing.kernel, timing.seconds});
      all.push_back(timing);
    }
    if (options.on_job) options.on_job(job);
  }

  Calibration calibration = fit_calibration(all);
  result.excess_before = excess_with({}, of_job);
  if (excess_with(calibration, of_job) > result.excess_before) calibration = {};
  result.excess_after = excess_with(calibration, of_job);
  file.write(calibration.text());
  file.commit();
  return result;
}

}  // namespace hingefit
