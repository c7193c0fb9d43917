#pragma once

#include <span>
#include <vector>

#include "data/binding.hpp"
#include "hingefit/model.hpp"

namespace hingefit {

/// Adds up how well predictions tell classes apart.
class ClassScores {
 public:
  /// `rows` is the most that will come.
  ClassScores(const std::vector<std::string>& labels, std::int64_t rows);

  /// Some of the block's rows, each of which has a target.
  void add(const Predictions& block, std::span<const std::int64_t> rows, const BoundColumn& target);
  void summarize(Metrics& metrics) const;
  /// Rows of a class that the model lacks.
  [[nodiscard]] std::int64_t unknown() const { return unknown_; }

 private:
  struct Counts {
    std::int64_t actual = 0;
    std::int64_t predicted = 0;
    std::int64_t right = 0;
  };

  [[nodiscard]] std::optional<double> roc_auc(int label) const;

  const std::vector<std::string>* labels_;
  std::vector<Counts> counts_;
  std::int64_t rows_ = 0;
  std::int64_t unknown_ = 0;
  double loss_ = 0;
  // Ranking needs the rows themselves, so of very many, only a random share is kept.
  double kept_share_;
  std::vector<int> kept_labels_;
  std::vector<double> kept_probabilities_;
};

}  // namespace hingefit
