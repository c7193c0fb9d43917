#pragma once

// What tells one training from another: for a checkpoint, and for ranks that must all do the same one.

#include <map>
#include <optional>
#include <string>

#include "data/encoding.hpp"
#include "hingefit/train_options.hpp"

namespace hingefit {

/// Throws OptionError on every rank unless all have the same options, and data that looks the same by its
/// columns, its length and a few of its rows. No rank reads enough to be sure.
void require_same_training(const TrainOptions& options, const Table& table);

/// The options that were given, under the command line's names, and hashes of the data. The hardware and the
/// number of ranks are not among them, so that a training can move to another machine.
class Fingerprint {
 public:
  using Settings = std::map<std::string, std::string>;

  /// The options, the table and its encoding must outlive it.
  Fingerprint(const TrainOptions& options, const Table& table, const Encoding& encoding,
              std::uint64_t split_digest = 0, std::uint64_t validation_digest = 0);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  /// How the training that wrote a checkpoint differs from this one, as "on other data". For version 1, this
  /// reads every row.
  [[nodiscard]] std::optional<std::string> difference(const Settings& saved, bool is_version_1) const;

 private:
  [[nodiscard]] Settings as_in_version_1() const;

  const TrainOptions* options_;
  const Table* table_;
  const Encoding* encoding_;
  Settings settings_;
};

}  // namespace hingefit
