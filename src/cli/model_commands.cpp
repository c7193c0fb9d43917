// The commands that present a model: inspect, plot and export.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "command.hpp"
#include "console.hpp"
#include "interruption.hpp"
#include "json_output.hpp"
#include "paths.hpp"
#include "training_command.hpp"

namespace hingefit::cli {
namespace {

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  if (path == "-") act_as_a_filter();
  OutputFile output(path);
  output.write(bytes);
  output.commit();
}

void print_columns(std::string_view heading, const std::vector<ColumnInfo>& columns) {
  constexpr std::size_t most_labels = 10;
  print(heading);
  for (const ColumnInfo& column : columns) {
    const std::span shown = std::span(column.labels).first(std::min(column.labels.size(), most_labels));
    const std::size_t more = column.labels.size() - shown.size();
    print(fmt::format("  {}: {}{}{}{}", column.name, name_of(column.kind), shown.empty() ? "" : " of ",
                      fmt::join(shown, ", "), more > 0 ? fmt::format(" and {} more", more) : ""));
  }
}

/// Seven digits of what sets the values apart, however far from zero they lie.
int digits_for(const std::vector<double>& values) {
  const auto [low, high] = std::ranges::minmax(values);
  const double shared = high > low ? std::log10(std::max(-low, high) / (high - low)) : 2;
  return 7 + static_cast<int>(std::clamp(shared, 0.0, 8.0));
}

void print_polyline(const Polyline& line) {
  constexpr std::size_t most_knots = 200;
  print(
      fmt::format("knots: {}{}", line.knots.size(),
                  std::isinf(line.to) ? "" : fmt::format(", between {:.7g} and {:.7g}", line.from, line.to)));
  if (line.knots.size() > most_knots) return print("  --json lists them");
  if (line.knots.empty()) return print(fmt::format("slope: {:.7g}", line.slopes.front()));
  print(fmt::format("  {:>16} {:>16} {:>14} {:>14}", "input", "prediction", "slope before", "slope after"));
  const int knot_digits = digits_for(line.knots);
  const int value_digits = digits_for(line.values);
  for (std::size_t i = 0; i < line.knots.size(); ++i)
    print(fmt::format("  {:>16.{}g} {:>16.{}g} {:>14.7g} {:>14.7g}", line.knots[i], knot_digits,
                      line.values[i], value_digits, line.slopes[i], line.slopes[i + 1]));
}

class Inspect final : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", "FILE", "A model that train saved", model_path_).required = true;
    options.add_json(json_);
  }

  int run() override {
    const Model model = Model::load(model_path_);
    if (json_) {
      print_json(model);
      return done;
    }
    print(fmt::format(
        "network: {}{} {}, for {}", model.members() > 1 ? fmt::format("{} of ", model.members()) : "",
        fmt::join(model.widths(), "-"), model.widths().size() == 2 ? "linear" : name_of(model.activation()),
        name_of(model.task())));
    if (!model.encodings().empty()) print("encodings: " + describe(model.encodings()));
    print_columns("inputs:", model.inputs());
    print_columns("targets:", model.targets());
    if (model.output_activation() != OutputActivation::none)
      print(fmt::format("output activation: {}", name_of(model.output_activation())));
    if (!model.quantiles().empty()) print(fmt::format("quantiles: {}", fmt::join(model.quantiles(), ", ")));
    const std::vector<std::string> lines = formula(model);
    print(lines.empty() ? "formula: too long to read; export --format c writes it out" : "formula:");
    for (const std::string& line : lines) print("  " + line);
    if (const std::optional<Polyline> line = polyline(model)) print_polyline(*line);
    return done;
  }

 private:
  std::filesystem::path model_path_;
  bool json_ = false;
};

class Plot final : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", "FILE", "A model that train saved", model_path_).required = true;
    options.add("DATA", "FILE", "Rows to show with it: a CSV or NPY file, or - for standard input",
                data_path_);
    options.add("--output", "FILE", "The SVG file to write", output_path_).required = true;
    options.add("--target-file", "FILE", "An NPY file of targets, when DATA holds only inputs",
                reading_.target_file);
    options.add_reading(reading_);
  }

  int run() override {
    if (data_path_.empty() && !reading_.target_file.empty()) throw OptionError("--target-file needs DATA");
    check_output("--output", output_path_, {model_path_, data_path_, reading_.target_file});
    const Model model = Model::load(model_path_);
    std::optional<Dataset> data;
    if (!data_path_.empty()) warn_all(data.emplace(model.read(data_path_, reading_)));
    write_file(output_path_, plot(model, data));
    return done;
  }

 private:
  std::filesystem::path model_path_;
  std::filesystem::path data_path_;
  std::filesystem::path output_path_;
  DataOptions reading_;
};

class Export final : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", "FILE", "A model that train saved", model_path_).required = true;
    const auto set_format = [this](const std::string& text) {
      is_onnx_ = index_among(text, std::array{"onnx", "c"}) == 0;
    };
    options.custom("--format", "NAME", "onnx, or c for a header that compiles as C, C++ and CUDA", set_format)
        .required = true;
    options.add("--output", "FILE", "The file to write", output_path_).required = true;
    options.add("--name", "NAME", "Starts each name in the header (default: model)", name_);
  }

  int run() override {
    if (is_onnx_ && name_) throw OptionError("--name is for --format c");
    check_output("--output", output_path_, {model_path_});
    const Model model = Model::load(model_path_);
    write_file(output_path_, is_onnx_ ? export_onnx(model) : export_c(model, name_.value_or("model")));
    return done;
  }

 private:
  std::filesystem::path model_path_;
  std::filesystem::path output_path_;
  std::optional<std::string> name_;
  bool is_onnx_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }
std::unique_ptr<Command> plot_command() { return std::make_unique<Plot>(); }
std::unique_ptr<Command> export_command() { return std::make_unique<Export>(); }

}  // namespace hingefit::cli
