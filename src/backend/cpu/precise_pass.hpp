#pragma once

#include "backend/engine.hpp"
#include "support/thread_pool.hpp"

namespace hingefit::cpu {

/// The mean loss over whole sets of a source's rows and its gradient, in double precision. The job has no
/// encoder or dropout. Results do not depend on the threads.
class PrecisePass {
 public:
  /// The source must outlive it. `threads` is as in Compute.
  PrecisePass(const Job& job, const RowSource& source, int threads);

  [[nodiscard]] EngineInfo info() const;
  /// Of all the other rows. `gradient` may be empty.
  double training_loss(RowRange held_out, std::span<const double> parameters, std::span<double> gradient);
  double held_out_loss(RowRange held_out, std::span<const double> parameters);

 private:
  struct Part {
    RowRange rows;
    double loss = 0;
    std::vector<double> gradient{};
  };

  double mean_over(std::initializer_list<RowRange> ranges, std::span<const double> parameters,
                   std::span<double> gradient);

  Job job_;
  const RowSource* source_;
  std::int64_t part_rows_;
  ThreadPool pool_;
  std::vector<std::vector<double>> scratch_;  // One for each thread, as are these.
  std::vector<DenseRows> blocks_;
  std::vector<Part> parts_;
};

}  // namespace hingefit::cpu
