#include <fmt/format.h>

#include <algorithm>

#include "json_output.hpp"
#include "training_command.hpp"

namespace hingefit::cli {
namespace {

// Short of the best, a model either fails on its own training rows or does much better on them than on
// others.
std::string_view diagnosis(const SweepRow& row, const SweepRow& best) {
  if (row.diverged) return "diverged";
  if (&row == &best) return "best";
  if (row.held_out_loss < 1.1 * best.held_out_loss) return "";
  return row.training_loss > std::max(best.training_loss, best.held_out_loss / 2) ? "too simple" : "overfits";
}

void print_table(const SweepResult& result) {
  std::size_t width = 7;
  for (const SweepRow& row : result.rows) width = std::max(width, describe(row.recipe).size());
  const auto print_row = [&](const auto&... cells) {
    std::string line = fmt::format("{1:{0}}  {2:>10}  {3:>8}  {4:>22}  {5:>22}  {6}", width, cells...);
    print(line.erase(line.find_last_not_of(' ') + 1));
  };
  const std::string_view loss = name_of(result.best.report.recipe.loss);
  print_row("network", "parameters", "rate", fmt::format("training {}", loss),
            fmt::format("held-out {}", loss), "");
  for (const SweepRow& row : result.rows) {
    const auto shown = [&](double value) { return row.diverged ? "" : fmt::format("{:.5g}", value); };
    print_row(describe(row.recipe), row.parameters, row.recipe.learning_rate, shown(row.training_loss),
              shown(row.held_out_loss), diagnosis(row, result.rows[result.best_row]));
  }
}

class Sweep final : public TrainingCommand {
 public:
  void declare(Options& options) override {
    declare_files(options, false);
    options.group("What to try (repeat each option; every combination is trained)");
    options
        .custom("--hidden", "WIDTHS", "Of the hidden layers, such as 64,64",
                [this](const std::string& text) { sweep_.hidden.push_back(parse_hidden(text)); })
        .repeats = true;
    options
        .custom("--activation", "NAME", alternatives(Spellings<Activation>::all),
                [this](const std::string& text) { parse(text, sweep_.activations.emplace_back()); })
        .repeats = true;
    options
        .custom("--learning-rate", "X", "At its peak",
                [this](const std::string& text) { parse(text, sweep_.learning_rates.emplace_back()); })
        .repeats = true;
    declare_synthetic(options);
    declare_columns(options);
    declare_training(options);
    declare_holding_out(options);
    options.add_reading(data_);
    options.add_compute(train_.compute);
  }

  int run() override {
    check_outputs();
    const Dataset data = prepare();
    sweep_.train = train_;
    const SweepResult result = sweep(data, sweep_);
    json_ ? print_json(result) : print_table(result);
    if (result.best.report.ending == Ending::cancelled) {
      tell("interrupted; no model was saved");
      return interrupted;
    }
    if (!output_.empty()) result.best.model.save(output_);
    return done;
  }

 private:
  SweepOptions sweep_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace hingefit::cli
