#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "command.hpp"
#include "console.hpp"
#include "interruption.hpp"
#include "json_output.hpp"
#include "paths.hpp"

namespace hingefit::cli {
namespace {

/// Says what was understood, so that a misreading shows before any time is spent.
void describe_data(const Dataset& data, const TrainOptions& options) {
  constexpr std::size_t most_names = 100;
  const std::vector<ColumnInfo> columns = data.columns();
  tell(fmt::format("data: {} rows, {} columns; {}", data.rows(), columns.size(), data.layout()));
  std::map<std::pair<ColumnRole, ColumnKind>, std::vector<std::string>> groups;
  for (const ColumnInfo& column : columns) {
    const bool is_used = column.role != ColumnRole::unused;
    groups[{column.role, is_used ? column.kind : ColumnKind::text}].push_back(
        column.labels.empty() ? column.name
                              : fmt::format("{} ({} labels)", column.name, column.labels.size()));
  }
  for (const auto& [key, names] : groups) {
    const auto [role, kind] = key;
    const bool has_classes = kind == ColumnKind::category || options.loss == Loss::cross_entropy;
    const std::string_view task =
        name_of(options.task.value_or(has_classes ? Task::classification : Task::regression));
    const std::string heading = role == ColumnRole::input    ? fmt::format("{} inputs", name_of(kind))
                                : role == ColumnRole::target ? fmt::format("{} target", task)
                                                             : std::string(name_of(role));
    const std::span shown = std::span(names).first(std::min(names.size(), most_names));
    const std::string more =
        shown.size() < names.size() ? fmt::format(" and {} more", names.size() - shown.size()) : "";
    tell(fmt::format("  {}: {}{}", heading, fmt::join(shown, ", "), more));
  }
  warn_all(data);
}

void print_report(const TrainResult& result) {
  const TrainReport& report = result.report;
  const Recipe& recipe = report.recipe;
  const std::string members = recipe.models > 1 ? fmt::format("{} of ", recipe.models) : "";
  print(fmt::format("network: {}{}, {}", members, fmt::join(result.model.widths(), "-"),
                    recipe.hidden.empty() ? "linear" : name_of(recipe.activation)));
  print(fmt::format("recipe: {}, learning rate {} ({}), weight decay {}, batches of {}",
                    name_of(recipe.optimizer), recipe.learning_rate, name_of(recipe.schedule),
                    recipe.weight_decay, recipe.batch_size));
  print(fmt::format("trained: {} rows, {} epochs{}, {} steps, {:.3g} s on {}", report.rows, report.epochs,
                    report.ending == Ending::stopped_early ? " (stopped early)" : "", report.steps,
                    report.seconds, describe(report.engine)));
  if (report.resumed_steps > 0) print(fmt::format("resumed: from step {}", report.resumed_steps));
  if (report.training_loss)
    print(fmt::format("training {}: {:.6g}", name_of(recipe.loss), *report.training_loss));
  if (report.held_out_loss) {
    print(fmt::format("held-out {}: {:.6g}, on {} rows, at epoch {}", name_of(recipe.loss),
                      *report.held_out_loss, recipe.held_out_rows,
                      report.best_epoch.value_or(report.epochs)));
  }
}

class Train final : public Command {
 public:
  void declare(Options& options) override {
    options.add("DATA", "FILE", "A CSV or NPY file, or - for standard input", data_path_).required = true;
    options.add("--output", "FILE", "Where to save the model", output_).required = true;
    options.choice<Preset>("--preset", "What chooses the settings that are not given", train_.preset);
    options.add("--seed", "N", "For the initial weights, the shuffle and the held-out rows (default 0)",
                train_.seed);
    options.add("--checkpoint", "FILE", "Save progress there every few seconds, and resume from it",
                train_.checkpoint.path);
    options.add_json(json_);
    declare_columns(options);
    declare_recipe(options);
    options.add_reading(data_);
    options.add_compute(train_.compute);
  }

  int run() override {
    if (output_ == "-") throw OptionError("--output must be a file");
    check_output("--output", output_, {data_path_, data_.target_file});
    Checkpointing& checkpoint = train_.checkpoint;
    if (checkpoint.path.empty()) {
      checkpoint = {.path = unused_path_beside(output_, ".checkpoint"), .only_when_cancelled = true};
    } else {
      check_output("--checkpoint", checkpoint.path, {data_path_, data_.target_file, output_});
    }
    data_.threads = train_.compute.threads;
    const Dataset data = read_data(data_path_, data_);
    describe_data(data, train_);

    ProgressDisplay display;
    train_.on_warning = warn;
    train_.on_progress = [&](const Progress& progress) {
      defer_interruption();
      display.show(progress);
      return is_interrupted() ? Next::stop : Next::go_on;
    };
    const TrainResult result = train(data, train_);
    if (result.report.ending == Ending::cancelled) {
      tell(fmt::format("interrupted at step {}; progress is saved in {}", result.report.steps,
                       checkpoint.path.string()));
      tell(checkpoint.only_when_cancelled
               ? "to resume, run the same command with --checkpoint " + shell_word(checkpoint.path)
               : "to resume, run the same command again");
      return interrupted;
    }
    result.model.save(output_);
    if (std::error_code error; !checkpoint.only_when_cancelled)
      std::filesystem::remove(checkpoint.path, error);
    json_ ? print_json(result, data) : print_report(result);
    return done;
  }

 private:
  void declare_columns(Options& options) {
    options.group("Columns (names or numbers from 1, separated by commas)");
    options.add("--target", "COLUMNS", "What to predict (default: the last column)", data_.targets);
    options.add("--target-file", "FILE", "An NPY file of targets, when DATA holds only inputs",
                data_.target_file);
    options.choice<Task>("--task", "By default, what the target suggests", train_.task);
    options.add("--ignore", "COLUMNS", "Leave these out", data_.ignore);
    options.add("--categorical", "COLUMNS", "Read these as categories", data_.categorical);
    options.add("--numeric", "COLUMNS", "Read these as numbers, even if they look like identifiers",
                data_.numeric);
    options.add("--weights", "COLUMN", "How much each row counts", data_.weights);
    options.flag("--no-scaling", "Use numbers as they are, not standardised", train_.scaling, false);
  }

  void declare_recipe(Options& options) {
    options.group("Network");
    options.custom("--hidden", "WIDTHS", "Of the hidden layers, such as 64,64; or none",
                   [this](const std::string& text) {
                     train_.hidden = Hidden::none();
                     if (text != "none") parse(text, *train_.hidden.widths);
                   });
    options.choice<Activation>("--activation", "After each hidden layer", train_.activation);
    options.add("--models", "N", "Members of the ensemble", train_.models);

    options.group("Training");
    options.choice<Loss>("--loss", "What to minimise", train_.loss);
    options.add("--huber-delta", "X", "Where huber turns linear, in standard deviations of the target",
                train_.huber_delta);
    options.choice<Optimizer>("--optimizer", "How to step", train_.optimizer);
    options.add("--learning-rate", "X", "At its peak", train_.learning_rate);
    options.choice<Schedule>("--schedule", "How the learning rate falls", train_.schedule);
    options.add("--warm-up", "SHARE", "Of all steps, over which the learning rate rises", train_.warm_up);
    options.add("--momentum", "X", "SGD's momentum, or Adam's beta1", train_.momentum);
    options.add("--beta2", "X", "Adam's beta2", train_.beta2);
    options.add("--weight-decay", "X", "As in PyTorch", train_.weight_decay);
    options.custom("--batch-size", "N", "Rows per step, or full", [this](const std::string& text) {
      train_.batch_size = full_batch;
      if (text != "full") parse(text, train_.batch_size);
    });
    options.add("--epochs", "N", "Passes over the rows; 0 saves the initial weights", train_.epochs);
    options.add("--held-out", "SHARE", "Of the rows, set aside to pick the best epoch", train_.held_out);
    options.add("--patience", "N", "Stop after this many epochs with no better held-out loss",
                train_.patience);
    options.flag("--no-shuffle", "Take the rows in the file's order", train_.shuffle, false);
  }

  std::filesystem::path data_path_;
  std::filesystem::path output_;
  DataOptions data_;
  TrainOptions train_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<Train>(); }

}  // namespace hingefit::cli
