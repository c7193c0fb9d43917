#include "model/class_scores.hpp"

#include <algorithm>

namespace hingefit {
namespace {

/// Keeps the log loss finite for a class that the model ruled out, or never saw.
constexpr double least_probability = 1e-15;
constexpr double most_kept_probabilities = 1 << 21;

double ratio(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace

ClassScores::ClassScores(const std::vector<std::string>& labels, std::int64_t rows)
    : labels_(&labels),
      counts_(labels.size()),
      kept_share_(most_kept_probabilities /
                  std::max(1.0, static_cast<double>(rows) * static_cast<double>(labels.size()))) {}

void ClassScores::add(const Predictions& block, std::span<const std::int64_t> rows,
                      const BoundColumn& target) {
  for (const std::int64_t row : rows) {
    const auto label = static_cast<int>(target[block.first_row + row]);
    ++(label < 0 ? unknown_ : counts_[label].actual);
    ++counts_[block.classes[row]].predicted;
    if (label == block.classes[row]) ++counts_[label].right;
    loss_ -= std::log(std::max(label < 0 ? 0 : block.at(row, label), least_probability));
    if (math::Random(0).uniform(rows_++) > kept_share_) continue;
    kept_labels_.push_back(label);
    const auto first = block.values.begin() + (row * block.columns);
    kept_probabilities_.insert(kept_probabilities_.end(), first, first + block.columns);
  }
}

// The chance that a row of the class outranks another row. A tie counts half.
std::optional<double> ClassScores::roc_auc(int label) const {
  std::vector<double> own;
  std::vector<double> others;
  for (std::size_t row = 0; row < kept_labels_.size(); ++row)
    (kept_labels_[row] == label ? own : others)
        .push_back(kept_probabilities_[(row * counts_.size()) + label]);
  if (own.empty() || others.empty()) return std::nullopt;
  std::ranges::sort(others);
  std::int64_t half_wins = 0;
  for (const double probability : own) {
    const auto [first_tie, end_of_ties] = std::equal_range(others.begin(), others.end(), probability);
    half_wins += (2 * (first_tie - others.begin())) + (end_of_ties - first_tie);
  }
  return ratio(half_wins, 2 * std::ssize(own) * std::ssize(others));
}

void ClassScores::summarize(Metrics& metrics) const {
  std::int64_t right = 0;
  ClassMetrics sums;
  int counted = 0;
  int ranked = 0;
  for (int i = 0; const Counts& count : counts_) {
    const ClassMetrics& own = metrics.classes.emplace_back(
        ClassMetrics{.label = (*labels_)[i],
                     .rows = count.actual,
                     .precision = ratio(count.right, count.predicted),
                     .recall = ratio(count.right, count.actual),
                     .f1 = ratio(2 * count.right, count.actual + count.predicted),
                     .roc_auc = roc_auc(i)});
    right += count.right;
    if (++i == 1 && counts_.size() == 2) continue;
    if (count.actual + count.predicted > 0) ++counted;
    sums.precision += own.precision;
    sums.recall += own.recall;
    sums.f1 += own.f1;
    if (!own.roc_auc) continue;
    sums.roc_auc = sums.roc_auc.value_or(0) + *own.roc_auc;
    ++ranked;
  }
  metrics.accuracy = ratio(right, rows_);
  metrics.baseline_accuracy = ratio(std::ranges::max(counts_, {}, &Counts::actual).actual, rows_);
  metrics.log_loss = loss_ / static_cast<double>(rows_);
  metrics.precision = sums.precision / std::max(counted, 1);
  metrics.recall = sums.recall / std::max(counted, 1);
  metrics.f1 = sums.f1 / std::max(counted, 1);
  if (sums.roc_auc) metrics.roc_auc = *sums.roc_auc / ranked;
}

}  // namespace hingefit
