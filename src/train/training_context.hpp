#pragma once

#include <chrono>
#include <optional>

#include "model/model.hpp"
#include "train/checkpoint.hpp"
#include "train/features.hpp"
#include "train/folds.hpp"
#include "train/validator.hpp"

namespace hingefit {

/// Which weights a fit returns, where it has held-out rows.
enum class Selection : std::uint8_t {
  each_best,      ///< Each member's best.
  best_together,  ///< The best for the ensemble as a whole, from among the weights and their moving average.
  last,
};

/// Some members of an ensemble, to be trained side by side.
struct Group {
  Encoding encoding;
  Recipe recipe;
  int first_member = 0;
  int members = 1;
  int members_per_fold = 1;
  Selection selection = Selection::each_best;
  int first_seed = 0;                    ///< Added to each member's number, for its seed alone.
  std::vector<double> learning_rates{};  ///< One per member, in place of the recipe's.
};

/// The data in one group's encoding.
struct GroupRows {
  std::unique_ptr<RowSource> training;    ///< With the held-out rows, in the order of the folds.
  std::unique_ptr<RowSource> validation;  ///< Null if none was given.

  [[nodiscard]] const RowSource& validated() const { return validation ? *validation : *training; }
};

struct FitResult {
  Group group;
  std::vector<float> parameters{};  ///< [member][parameter]
  Validation validation{};          ///< Empty if no rows were held out.
  TrainReport report{};
  ForecastErrors forecast{};
  std::optional<Spread> spread{};  ///< If set, each of the validation's errors is over its row's.
  double criterion = 0;  ///< The loss to expect on new rows, of which some may be copies of training rows.

  [[nodiscard]] bool was_cancelled() const { return report.ending == Ending::cancelled; }
  /// Takes in further members of the same ensemble.
  void append(const FitResult& others);
};

/// Throws InputError if a file of training or validation rows has changed.
void check_files(const Table& table, const TrainOptions& options);

/// What the fits of one training share: the data, its folds, the checkpoint and the caller's callbacks.
class TrainingContext {
 public:
  /// The data and the options must outlive it. Throws InputError, OptionError or DeviceError.
  TrainingContext(const Dataset& data, const TrainOptions& options);
  TrainingContext(const TrainingContext&) = delete;
  TrainingContext& operator=(const TrainingContext&) = delete;

  [[nodiscard]] const TrainOptions& options() const { return *options_; }
  [[nodiscard]] const Encoding& plain_encoding() const { return encoding_; }
  /// In that encoding, and the table's order. Of a sample, if the rows are made on demand.
  [[nodiscard]] const EncodedRows& plain_rows() const { return rows_; }
  [[nodiscard]] const Folds& folds() const { return folds_; }
  [[nodiscard]] Rules rules() const { return rules_; }
  [[nodiscard]] bool is_of_an_image() const { return table_->image.has_value(); }
  [[nodiscard]] bool is_on_demand() const { return table_->on_demand != nullptr; }
  /// How many rows each member is scored on.
  [[nodiscard]] std::int64_t validated_rows() const;
  [[nodiscard]] const FeatureMaker& features();
  /// One member, with the recipe's features and with these encodings unless the caller chose some. A model
  /// that the training goes on from keeps its own.
  [[nodiscard]] Group group_of(Recipe recipe, bool is_robust, std::span<const EncodedColumns> encodings = {});

  [[nodiscard]] Recipe recipe_from(Recipe defaults) const;
  [[nodiscard]] Recipe plain_recipe() const;
  /// The recipe's members, all at once, each for itself.
  [[nodiscard]] Group plain_group(const Recipe& recipe);

  /// Says how many fits are still to come, for progress reports.
  void expect_fits(int count) { total_fits_ = fits_ + count; }
  FitResult fit(Group group);
  /// Scores a group's parameters on its held-out rows, by the group's encoding and loss.
  [[nodiscard]] Validation validate(const Group& group, std::span<const float> parameters) const;
  /// The same, for a caller that validates several times in one encoding.
  [[nodiscard]] Validation validate(const Group& group, const GroupRows& rows,
                                    std::span<const float> parameters) const;
  /// Scores the members together, on all of `rows`.
  [[nodiscard]] Validation validate_together(const Group& group, const RowSource& rows,
                                             std::span<const float> parameters) const;
  /// Their loss together in the user's units, on a sample of the rows that any of them trained on.
  /// `rows` are in the order of the folds.
  [[nodiscard]] double training_loss(const Group& group, const RowSource& rows,
                                     std::span<const float> parameters) const;
  /// The group's encoding must outlive the result.
  [[nodiscard]] GroupRows rows_of(const Group& group) const;
  /// What rows_of() would validate on, with no copy.
  [[nodiscard]] std::unique_ptr<RowSource> validated_source(const Group& group) const;

  void warn(std::string_view warning);
  TrainResult result_of(FitResult trained);

 private:
  TrainingContext(const Dataset& data, const TrainOptions& options, SavedTraining saved);

  [[nodiscard]] Fingerprint fingerprint() const;
  [[nodiscard]] std::unique_ptr<RowSource> training_rows(const Group& group) const;
  [[nodiscard]] std::unique_ptr<RowSource> validation_rows(const Group& group) const;
  [[nodiscard]] Job job_of(const Group& group) const;
  [[nodiscard]] Validator validator_of(const Group& group, const RowSource& rows) const;
  [[nodiscard]] Compute compute_for(const Job& job, const RowSource& rows);
  [[nodiscard]] FitSettings settings_of(const Group& group, const Job& job);

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const Table* table_;
  const TrainOptions* options_;
  std::vector<std::string> warnings_;
  Rules rules_;
  bool limits_target_;  ///< See SavedTraining.
  Compute validating_;
  Encoding encoding_;
  EncodedRows rows_;
  std::optional<EncodedRows> validation_;  ///< Like rows_, of a sample if the rows are made on demand.
  Folds folds_;
  Checkpointer checkpointer_;
  std::optional<FeatureMaker> features_;
  bool has_tried_gpu_ = false;
  int fits_ = 0;
  int total_fits_ = 1;
  std::int64_t resumed_steps_ = 0;
};

}  // namespace hingefit
