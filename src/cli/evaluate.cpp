#include <fmt/format.h>

#include "command.hpp"
#include "console.hpp"
#include "json_output.hpp"

namespace hingefit::cli {
namespace {

void print_metrics(const Metrics& metrics) {
  const auto print_if_set = [](std::string_view name, const std::optional<double>& value) {
    if (value) print(fmt::format("{}: {:.6g}", name, *value));
  };
  print(fmt::format("rows: {}", metrics.rows));
  print_if_set("rmse", metrics.rmse);
  print_if_set("mae", metrics.mae);
  print_if_set("r2", metrics.r2);
  print_if_set("psnr", metrics.psnr);
  print_if_set("accuracy", metrics.accuracy);
  print_if_set("baseline accuracy", metrics.baseline_accuracy);
  print_if_set("log loss", metrics.log_loss);
  print_if_set("roc auc", metrics.roc_auc);
  print_if_set("precision", metrics.precision);
  print_if_set("recall", metrics.recall);
  print_if_set("f1", metrics.f1);
  if (metrics.loss) print_if_set(fmt::format("{} loss", name_of(*metrics.loss)), metrics.mean_loss);
  print_if_set("coverage", metrics.coverage);
  constexpr std::size_t most_lines = 30;
  for (const TargetMetrics& target : metrics.targets) {
    if (metrics.targets.size() == 1 || metrics.targets.size() > most_lines) break;
    print(fmt::format("  {}: rmse {:.6g}, mae {:.6g}{}", target.name, target.rmse, target.mae,
                      target.r2 ? fmt::format(", r2 {:.6g}", *target.r2) : ""));
  }
  for (const ClassMetrics& own : metrics.classes) {
    if (metrics.classes.size() > most_lines) break;
    print(fmt::format("  {}: {} rows, precision {:.4g}, recall {:.4g}, f1 {:.4g}", own.label, own.rows,
                      own.precision, own.recall, own.f1));
  }
}

class Evaluate final : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", "FILE", "A model that train saved", model_path_).required = true;
    options.add("DATA", "FILE", "A CSV, NPY, PNG or JPEG file, or - for standard input", data_path_)
        .required = true;
    options.add("--target-file", "FILE", "An NPY file of targets, when DATA holds only inputs",
                data_.target_file);
    options.add("--interval", "SHARE", "Say how many targets lie in intervals for this share",
                predict_.interval);
    options.add_json(json_);
    options.add_reading(data_);
    options.add_compute(predict_.compute);
  }

  int run() override {
    const Model model = Model::load(model_path_);
    data_.threads = predict_.compute.threads;
    const Dataset data = model.read(data_path_, data_);
    warn_all(data);
    predict_.on_warning = warn;
    const Metrics metrics = model.evaluate(data, predict_);
    json_ ? print_json(metrics) : print_metrics(metrics);
    return done;
  }

 private:
  std::filesystem::path model_path_;
  std::filesystem::path data_path_;
  DataOptions data_;
  PredictOptions predict_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> evaluate_command() { return std::make_unique<Evaluate>(); }

}  // namespace hingefit::cli
