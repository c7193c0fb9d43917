#include "train/saved_training.hpp"

#include <fmt/format.h>

#include <charconv>

#include "hingefit/errors.hpp"
#include "support/ranks.hpp"

namespace hingefit {
namespace {

constexpr const char* rules_setting = "rules";
constexpr std::string_view fit_prefix = "fits.";

bool chose_huber(const CheckpointData& data, int fit) {
  const auto recipe = data.settings.find(fmt::format("{}{}.recipe", fit_prefix, fit));
  return recipe != data.settings.end() && recipe->second.find(", huber, ") != std::string::npos &&
         !data.settings.contains("--loss");
}

template <class Value>
void drop_first_fits(std::map<std::string, Value>& entries, int count) {
  std::map<std::string, Value> kept;
  for (auto& [key, value] : entries) {
    if (!key.starts_with(fit_prefix)) {
      kept[key] = std::move(value);
      continue;
    }
    int fit = 0;
    const char* rest = std::from_chars(key.data() + fit_prefix.size(), key.data() + key.size(), fit).ptr;
    if (fit >= count) kept[fmt::format("{}{}{}", fit_prefix, fit - count, rest)] = std::move(value);
  }
  entries = std::move(kept);
}

}  // namespace

SavedTraining::SavedTraining(const InputFile& file) : data(read_checkpoint(file)), source(file.name()) {
  if (data.version >= 3) return;
  data.settings[rules_setting] = "before version 3";
  if (!chose_huber(data, 1)) return;
  // Two trial fits chose the loss. They are no part of the model, and the fits after them show the choice.
  drop_first_fits(data.settings, 2);
  drop_first_fits(data.arrays, 2);
}

SavedTraining SavedTraining::find(const TrainOptions& options) {
  const std::filesystem::path& path = options.checkpoint.path;
  if (path.empty() || options.checkpoint.only_when_cancelled) return {};
  std::error_code error;
  if (path == "-" || std::filesystem::is_other(path, error)) throw OptionError("--checkpoint must be a file");
  if (is_first_rank(options.communicator)) const OutputFile trial(path);
  // An empty file is what mktemp leaves.
  if (!std::filesystem::exists(path, error) || std::filesystem::is_empty(path, error)) return {};
  return SavedTraining(*InputFile::open(path));
}

Rules SavedTraining::rules() const {
  return data.settings.contains(rules_setting) ? Rules::before_checkpoint_3 : Rules::current;
}

bool SavedTraining::limits_target() const { return rules() != Rules::current && chose_huber(data, 0); }

}  // namespace hingefit
