#include "train/checkpoint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "hingefit/errors.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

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

Checkpointer::Checkpointer(const TrainOptions& options, const Fingerprint& fingerprint, SavedTraining saved)
    : options_(options.checkpoint),
      writes_(is_first_rank(options.communicator)),
      data_(std::move(saved.data)),
      source_(std::move(saved.source)) {
  if (data_.version > 0) {
    if (const auto difference = fingerprint.difference(data_.settings, data_.version == 1))
      refuse(source_, *difference);
  }
  // It is saved again in the latest version.
  for (const auto& [name, value] : fingerprint.settings()) data_.settings[name] = value;
}

std::string Checkpointer::key(std::string_view name) const { return fmt::format("fits.{}.{}", fit_, name); }

std::optional<FitState> Checkpointer::begin(const Job& job, const Recipe& recipe) {
  ++fit_;
  const auto [entry, is_new] = data_.settings.try_emplace(key("recipe"), describe(job, recipe));
  if (is_new) return std::nullopt;
  if (entry->second == describe(job, recipe)) return saved_state(job, recipe.epochs);
  // Before version 3, the auto preset could begin with a trial fit that is no part of the model.
  const bool is_trial = data_.version < 3 && fit_ == 0 && !data_.settings.contains("fits.1.recipe") &&
                        data_.settings.at("--preset") == name_of(Preset::automatic);
  if (!is_trial) refuse(source_, "with another recipe: " + printable(entry->second));
  entry->second = describe(job, recipe);
  return std::nullopt;
}

std::string Checkpointer::recipe() const { return data_.settings.at(key("recipe")); }

std::optional<EngineInfo> Checkpointer::saved_engine() const {
  const auto text = [&](std::string_view name) {
    const auto found = data_.settings.find(key(name));
    return found == data_.settings.end() ? "" : printable(found->second);
  };
  const auto precision = choice_named<Precision>(text("precision"));
  if (!precision) return std::nullopt;
  return EngineInfo{
      .name = text("engine"), .precision = *precision, .hardware = text("hardware"), .plan = text("plan")};
}

Ending Checkpointer::run(FitLoop& fit, const EngineInfo& engine) {
  if (options_.path.empty() || !writes_) return fit.run();
  data_.settings[key("engine")] = engine.name;
  data_.settings[key("precision")] = name_of(engine.precision);
  data_.settings[key("hardware")] = engine.hardware;
  data_.settings[key("plan")] = engine.plan;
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
  array("curvature") = state.networks.curvature;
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
  if (has("curvature")) state.networks.curvature = array("curvature", size("curvature"));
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
