#include "train/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "hingefit/errors.hpp"
#include "io/checksum.hpp"
#include "train/ranks.hpp"

namespace hingefit {
namespace {

constexpr const char* data_setting = "data";

std::string hash_of(const RowSource& rows) {
  const std::int64_t block = 1 + ((1 << 16) / rows.shape().inputs);
  Checksum checksum;
  for (std::int64_t first = 0; first < rows.shape().rows; first += block) {
    const std::int64_t count = std::min(block, rows.shape().rows - first);
    const DenseRows part = DenseRows::copy_of(rows, {.first = first, .count = count});
    checksum.add({reinterpret_cast<const char*>(part.row(0)), count * part.stride() * sizeof(float)});
  }
  return checksum.text();
}

/// The options that were given, under the command line's names. The hardware is not among them, so that a
/// training can move to another machine.
std::map<std::string, std::string> settings_of(const TrainOptions& options, const Encoding& encoding) {
  std::map<std::string, std::string> settings{{data_setting, fmt::to_string(encoding.data_digest())}};
  const auto add = [&]<class T>(const char* name, const std::optional<T>& value) {
    if constexpr (std::is_enum_v<T>) {
      if (value) settings[name] = name_of(*value);
    } else {
      if (value) settings[name] = fmt::to_string(*value);
    }
  };
  add("--preset", std::optional(options.preset));
  add("--task", std::optional(encoding.task()));
  add("--activation", options.activation);
  add("--features", options.features);
  add("--loss", options.loss);
  add("--huber-delta", options.huber_delta);
  add("--optimizer", options.optimizer);
  add("--learning-rate", options.learning_rate);
  add("--schedule", options.schedule);
  add("--warm-up", options.warm_up);
  add("--momentum", options.momentum);
  add("--beta2", options.beta2);
  add("--weight-decay", options.weight_decay);
  add("--batch-size", options.batch_size);
  add("--epochs", options.epochs);
  add("--models", options.models);
  add("--held-out", options.held_out);
  add("--patience", options.patience);
  add("--seed", std::optional(options.seed));
  add("--precision", std::optional(options.compute.precision));
  if (const auto& widths = options.hidden.widths)
    settings["--hidden"] = widths->empty() ? "none" : fmt::to_string(fmt::join(*widths, ","));
  if (options.split != Split::random) settings["--split"] = name_of(options.split);
  if (!options.split_column.empty()) settings["--split-column"] = options.split_column;
  if (options.validation)
    settings["--validation"] =
        "the rows with hash " + hash_of(*encoding.training_rows(options.validation->table()));
  if (!options.shuffle) settings["--no-shuffle"] = "set";
  if (!options.scaling) settings["--no-scaling"] = "set";
  return settings;
}

/// What the preset made of the options, which another release might not repeat.
std::string describe(const Job& job, const Recipe& recipe) {
  return fmt::format("{} x {} {}, {}, {} at {} {}, {} epochs in batches of {}, {} held out", recipe.models,
                     fmt::join(job.architecture.widths, "-"), name_of(recipe.activation),
                     name_of(recipe.loss), name_of(recipe.optimizer), recipe.learning_rate,
                     name_of(recipe.schedule), recipe.epochs, recipe.batch_size, recipe.held_out_rows);
}

[[noreturn]] void refuse(std::string_view file, std::string_view difference) {
  throw InputError(fmt::format(
      "the checkpoint {} comes from a training {}; repeat that one, or delete the file to start afresh", file,
      difference));
}

}  // namespace

Checkpointer::Checkpointer(const TrainOptions& options, const Encoding& encoding)
    : options_(options.checkpoint),
      writes_(is_first_rank(options.communicator)),
      data_{.settings = settings_of(options, encoding)} {
  if (options_.path.empty() || options_.only_when_cancelled) return;
  std::error_code error;
  if (options_.path == "-" || std::filesystem::is_other(options_.path, error))
    throw OptionError("--checkpoint must be a file");
  if (writes_) const OutputFile trial(options_.path);
  // An empty file is what mktemp leaves.
  if (std::filesystem::exists(options_.path, error) && !std::filesystem::is_empty(options_.path, error))
    load(*InputFile::open(options_.path));
}

void Checkpointer::load(const InputFile& file) {
  CheckpointData saved = read_checkpoint(file);
  const auto shown = [](const CheckpointData& data, const std::string& name) {
    return data.settings.contains(name) ? printable(data.settings.at(name)) : "not given";
  };
  if (shown(saved, data_setting) != shown(data_, data_setting)) refuse(file.name(), "on other data");
  for (const CheckpointData* side : {&saved, &data_}) {
    for (const auto& [name, value] : side->settings) {
      if (!name.starts_with("--") || shown(saved, name) == shown(data_, name)) continue;
      refuse(file.name(), fmt::format("with other options: {} was {}, and is now {}", printable(name),
                                      shown(saved, name), shown(data_, name)));
    }
  }
  data_ = std::move(saved);
  source_ = file.name();
}

std::string Checkpointer::key(std::string_view name) const { return fmt::format("fits.{}.{}", fit_, name); }

std::optional<FitState> Checkpointer::begin(const Job& job, const Recipe& recipe) {
  ++fit_;
  const auto [entry, is_new] = data_.settings.try_emplace(key("recipe"), describe(job, recipe));
  if (is_new) return std::nullopt;
  if (entry->second != describe(job, recipe))
    refuse(source_, "with another recipe: " + printable(entry->second));
  return saved_state(job, recipe.epochs);
}

std::string Checkpointer::settings() const {
  std::string text;
  for (const auto& [name, value] : data_.settings) text += fmt::format("{} {}, ", name, printable(value));
  return text;
}

Ending Checkpointer::run(Fit& fit) {
  if (options_.path.empty() || !writes_) return fit.run();
  const Ending ending = fit.run([&] {
    if (options_.only_when_cancelled ||
        Clock::now() - last_saved_ < std::chrono::duration<double>(options_.seconds))
      return;
    record(fit.state());
    save();
  });
  record(fit.state());
  if (ending == Ending::cancelled) save();
  return ending;
}

void Checkpointer::save() {
  OutputFile output(options_.path);
  write_checkpoint(data_, output);
  output.commit();
  last_saved_ = Clock::now();
}

void Checkpointer::record(const FitState& state) {
  const auto array = [&](std::string_view name) -> std::vector<double>& { return data_.arrays[key(name)]; };
  array("step") = {static_cast<double>(state.step)};
  array("stopped_early") = {state.stopped_early ? 1.0 : 0.0};
  array("finished") = {state.finished ? 1.0 : 0.0};
  array("average") = state.average;
  array("parameters") = state.networks.parameters;
  array("means") = state.networks.means;
  array("squares") = state.networks.squares;
  array("best.parameters") = state.best.parameters;
  array("best.losses") = state.best.losses;
  array("best.epochs").assign(state.best.epochs.begin(), state.best.epochs.end());
  array("first_loss") = {state.first_loss};
  array("epoch_loss_sum") = {state.epoch_loss_sum};
  array("last_epoch_loss") = {state.last_epoch_loss.value_or(NAN)};
  std::vector<double>& history = array("history") = {};
  for (const EpochReport& report : state.history) {
    history.insert(history.end(), {static_cast<double>(report.epoch), report.training_loss,
                                   report.held_out_loss.value_or(NAN)});
  }
}

FitState Checkpointer::saved_state(const Job& job, std::int64_t epochs) const {
  const auto require = [&](bool condition, std::string_view name) {
    if (!condition) throw InputError(fmt::format("{} is not a valid checkpoint: {} is wrong", source_, name));
  };
  const auto size = [&](std::string_view name) {
    require(data_.arrays.contains(key(name)), name);
    return std::ssize(data_.arrays.at(key(name)));
  };
  const auto array = [&](std::string_view name, std::int64_t wanted) -> const std::vector<double>& {
    require(size(name) == wanted, name);
    return data_.arrays.at(key(name));
  };
  const auto number = [&](std::string_view name) { return array(name, 1)[0]; };
  const auto count = [&](std::string_view name, double value, std::int64_t per_epoch) {
    require(
        value >= 0 && value <= std::min(static_cast<double>(epochs) * static_cast<double>(per_epoch), 0x1p53),
        name);
    return static_cast<std::int64_t>(value);
  };

  const auto members = std::ssize(job.members);
  const std::int64_t parameters = members * job.architecture.parameter_count();
  const auto has = [&](std::string_view name) { return data_.arrays.contains(key(name)) && size(name) > 0; };
  const bool finished = has("finished") && number("finished") != 0;
  FitState state{
      .step = count("step", number("step"), job.batching.steps_per_epoch()),
      .stopped_early = number("stopped_early") != 0,
      .finished = finished,
      .networks = {.parameters = array("parameters", finished && has("best.losses") ? 0 : parameters),
                   .means = array("means", finished ? 0 : parameters),
                   .squares = array("squares", finished ? 0 : parameters)},
      .first_loss = number("first_loss"),
      .epoch_loss_sum = number("epoch_loss_sum")};
  if (has("average")) state.average = array("average", parameters);
  if (state.step >= job.batching.steps_per_epoch()) state.last_epoch_loss = number("last_epoch_loss");
  if (size("best.losses") > 0) {
    state.best = {.parameters = array("best.parameters", parameters),
                  .losses = array("best.losses", members)};
    for (const double epoch : array("best.epochs", members))
      state.best.epochs.push_back(count("best.epochs", epoch, 1));
  }
  require(!state.stopped_early || state.last_epoch_loss, "stopped_early");
  const std::vector<double>& history = array("history", size("history") / 3 * 3);
  for (std::size_t i = 0; i < history.size(); i += 3) {
    state.history.push_back({.epoch = count("history", history[i], 1), .training_loss = history[i + 1]});
    if (!std::isnan(history[i + 2])) state.history.back().held_out_loss = history[i + 2];
  }
  return state;
}

}  // namespace hingefit
