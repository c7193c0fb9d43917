#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "interruption.hpp"
#include "json_output.hpp"
#include "paths.hpp"
#include "training_command.hpp"

namespace hingefit::cli {
namespace {

void print_importances(const TrainResult& result) {
  constexpr std::size_t most_inputs = 8;
  const std::vector<double>& shares = result.report.importances;
  const std::vector<ColumnInfo> inputs = result.model.inputs();
  std::vector<std::size_t> order(shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return shares[i]; });
  std::vector<std::string> named;
  for (const std::size_t i : order) {
    if (named.size() < most_inputs && shares[i] >= 0.005)
      named.push_back(fmt::format("{} {:.0f}%", inputs[i].name, 100 * shares[i]));
  }
  if (!named.empty()) print(fmt::format("inputs that matter: {}", fmt::join(named, ", ")));
}

void print_report(const TrainResult& result) {
  const TrainReport& report = result.report;
  const Recipe& recipe = report.recipe;
  for (const Candidate& candidate : report.candidates) {
    print(fmt::format("tried: {}, held-out {} {:.4g}", describe(candidate.recipe), name_of(recipe.loss),
                      candidate.held_out_loss));
  }
  const std::string members = recipe.models > 1 ? fmt::format("{} of ", recipe.models) : "";
  print(fmt::format("network: {}{} ({})", members, fmt::join(result.model.widths(), "-"), describe(recipe)));
  const bool is_quasi_newton = recipe.optimizer == Optimizer::lbfgs || recipe.optimizer == Optimizer::bfgs;
  print(is_quasi_newton
            ? fmt::format("recipe: {}, weight decay {}", name_of(recipe.optimizer), recipe.weight_decay)
            : fmt::format("recipe: {}, learning rate {} ({}), weight decay {}, batches of {}",
                          name_of(recipe.optimizer), recipe.learning_rate, name_of(recipe.schedule),
                          recipe.weight_decay, recipe.batch_size));
  const char* early = is_quasi_newton ? " (converged)" : " (stopped early)";
  print(fmt::format("trained: {} rows, {} epochs{}, {} steps, {:.3g} s on {}", report.rows, report.epochs,
                    report.ending == Ending::stopped_early ? early : "", report.steps, report.seconds,
                    describe(report.engine)));
  if (report.resumed_steps > 0) print(fmt::format("resumed: from step {}", report.resumed_steps));
  if (report.training_loss)
    print(fmt::format("training {}: {:.6g}", name_of(recipe.loss), *report.training_loss));
  if (report.held_out_loss) {
    print(fmt::format("held-out {}: {:.6g}, on {} rows, at epoch {}", name_of(recipe.loss),
                      *report.held_out_loss, report.judged_rows, report.best_epoch.value_or(report.epochs)));
  }
  print_importances(result);
}

Communicator* join_mpi_job() {
  // Open MPI's own plug-ins need its symbols to be global.
  void* plugin = dlopen("libhingefit_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  void* join = plugin != nullptr ? dlsym(plugin, "hingefit_join_mpi_job") : nullptr;
  if (join == nullptr)
    throw Error(fmt::format("--distributed needs MPI, and a hingefit built with it: {}", dlerror()));
  return reinterpret_cast<Communicator* (*)()>(join)();
}

void print_score(const SyntheticScore& score) {
  const auto& [fresh, floor] = score;
  if (fresh.rmse && floor.rmse) {
    print(fmt::format("fresh rows: mse {:.6g}, noise floor {:.6g}", *fresh.rmse * *fresh.rmse,
                      *floor.rmse * *floor.rmse));
  }
  if (fresh.log_loss && floor.log_loss) {
    print(fmt::format("fresh rows: cross-entropy {:.6g}, noise floor {:.6g}; accuracy {:.4f}, at best {:.4f}",
                      *fresh.log_loss, *floor.log_loss, fresh.accuracy.value_or(0),
                      floor.accuracy.value_or(0)));
  }
}

class Train final : public TrainingCommand {
 public:
  void declare(Options& options) override {
    declare_files(options, true);
    options.add("--checkpoint", "FILE", "Save progress there every few seconds, and resume from it",
                train_.checkpoint.path);
    options.choice<Effort>("--effort", "How much work the auto preset spends (default normal)",
                           train_.effort);
    declare_synthetic(options);
    declare_columns(options);
    options.group("Network");
    options.add("--init", "MODEL", "Go on from this model, with its networks, columns and scaling",
                init_path_);
    options.custom("--hidden", "WIDTHS", "Of the hidden layers, such as 64,64; or none",
                   [this](const std::string& text) { train_.hidden = parse_hidden(text); });
    options.choice<Activation>("--activation", "After each hidden layer", train_.activation);
    options.add("--models", "N", "Members of the ensemble", train_.models);
    declare_training(options);
    options.add("--learning-rate", "X", "At its peak", train_.learning_rate);
    declare_holding_out(options);
    options.add("--patience", "N", "Stop after this many epochs with no better held-out loss",
                train_.patience);
    options.add_reading(data_);
    options.add_compute(train_.compute);
    options.flag("--distributed", "Be one of the ranks that mpirun starts, which share each batch",
                 distributed_);
  }

  int run() override {
    if (output_.empty()) throw OptionError("--output must be a file");
    if (distributed_) train_.communicator = join_mpi_job();
    // The first rank speaks and writes for all.
    const bool leads = !distributed_ || train_.communicator->rank() == 0;
    set_quiet(!leads);
    if (leads) check_outputs();
    if (leads && !train_.checkpoint.path.empty())
      check_output("--checkpoint", train_.checkpoint.path, {init_path_});
    Checkpointing& checkpoint = train_.checkpoint;
    if (checkpoint.path.empty()) {
      checkpoint = {.path = unused_path_beside(output_, ".checkpoint"), .only_when_cancelled = true};
    }
    if (!init_path_.empty()) train_.init = Model::load(init_path_);
    const Dataset data = prepare();
    const TrainResult result = train(data, train_);
    if (result.report.ending == Ending::cancelled) {
      tell(fmt::format("interrupted at step {}; progress is saved in {}", result.report.steps,
                       checkpoint.path.string()));
      tell(checkpoint.only_when_cancelled
               ? "to resume, run the same command with --checkpoint " + shell_word(checkpoint.path)
               : "to resume, run the same command again");
      return interrupted;
    }
    if (!leads) return done;
    result.model.save(output_);
    if (std::error_code error; !checkpoint.only_when_cancelled)
      std::filesystem::remove(checkpoint.path, error);
    std::optional<SyntheticScore> score;
    if (const auto made = synthetic()) {
      score = score_on_fresh_rows(result.model, *made,
                                  {.compute = {.device = Device::cpu(), .threads = train_.compute.threads}});
    }
    json_ ? print_json(result, data, score) : print_report(result);
    if (score && !json_) print_score(*score);
    return done;
  }

 private:
  std::filesystem::path init_path_;
  bool distributed_ = false;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<Train>(); }

}  // namespace hingefit::cli
