#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backend/network.hpp"
#include "model/model.hpp"

namespace hingefit {

/// Takes blocks of rows through a model's members in turn: once for each output going back, or once for each
/// input going forward, whichever are fewer.
class JacobianWorker {
 public:
  /// The model must outlive it. With `keeps_members` it has a network for each, and otherwise reloads one.
  JacobianWorker(const ModelData& model, std::int64_t block_rows, const Compute& compute, bool keeps_members);

  template <Real T>
  void run(const T* rows, std::int64_t count, T* results);

 private:
  [[nodiscard]] bool classifies() const { return encoding_->output_code().classifies; }
  [[nodiscard]] bool goes_forward() const { return inputs_ < outputs_; }

  DifferentiableNetwork& network_of(int member);
  template <Real T>
  void differentiate_features(const T* rows);
  void take_softmax();
  void through_softmax(float* values) const;
  /// Writes the derivatives for one input or output.
  void take_pass(DifferentiableNetwork& network, std::int64_t pass, float* derivatives);
  template <Real T>
  void write(T* results);

  const ModelData* model_;
  const Encoding* encoding_;
  std::vector<std::unique_ptr<DifferentiableNetwork>> networks_;
  std::vector<int> loaded_members_;
  std::int64_t inputs_;
  std::int64_t features_;
  std::int64_t outputs_;
  std::vector<int> owners_;    ///< The input that each feature comes from.
  std::vector<double> gains_;  ///< [output][input]: from the sums below to the data's units.
  std::vector<double> lows_;   ///< Of each input, where it levels off.
  std::vector<double> highs_;

  // Of one block.
  std::int64_t count_ = 0;
  std::vector<float> x_;
  std::vector<float> y_;
  std::vector<float> y_sums_;
  std::vector<float> chain_;  ///< [row][feature]: its derivative by its owner, standardised.
  std::vector<float> seeds_;
  std::vector<float> of_member_;
  std::vector<float> sums_;  ///< Over the members: [input][row][output], or [output][row][feature].
  std::vector<double> of_input_;
  std::vector<int> order_;
};

/// What a small model keeps from one call to the next, for whichever caller holds the lock.
struct JacobianWorkers {
  std::mutex mutex;
  std::vector<std::unique_ptr<JacobianWorker>> workers;
};

}  // namespace hingefit
