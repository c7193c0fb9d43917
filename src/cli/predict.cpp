#include <fmt/compile.h>
#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "command.hpp"
#include "console.hpp"
#include "interruption.hpp"
#include "json_output.hpp"
#include "paths.hpp"

namespace hingefit::cli {
namespace {

class Predict final : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", "FILE", "A model that train saved", model_path_).required = true;
    options.add("DATA", "FILE", "A CSV, NPY, PNG or JPEG file, or - for standard input", data_path_);
    options.add("--output", "FILE", "Where to write (default: standard output)", output_path_);
    options.add("--size", "WIDTHxHEIGHT", "For --output NAME.png (default: that of DATA, or of training)",
                size_);
    options.add("--keep", "COLUMNS", "Copy these columns of DATA after the predictions", data_.keep);
    options.flag("--probabilities", "Add each class's probability", probabilities_);
    options.add("--interval", "SHARE", "Add bounds that hold this share of targets, such as 0.9",
                predict_.interval);
    options.add_json(json_);
    options.add_reading(data_);
    options.add_compute(predict_.compute);
  }

  int run() override {
    if (json_ && output_path_ == "-")
      throw OptionError("--json needs --output, since the predictions are CSV");
    if (output_path_ == "-") act_as_a_filter();
    check_output("--output", output_path_, {model_path_, data_path_});
    const Model model = Model::load(model_path_);
    if (probabilities_ && model.task() != Task::classification)
      throw OptionError("--probabilities needs a classification model");
    data_.threads = predict_.compute.threads;
    if (size_ || (model.image_size() && has_extension({".png", ".jpg", ".jpeg"}))) return draw(model);
    if (data_path_.empty()) throw OptionError("DATA is required");
    const Dataset data = model.read(data_path_, data_);
    warn_all(data);

    OutputFile output(output_path_);
    for (const std::string& label : model.labels()) labels_.push_back(csv_cell(label));
    // The header waits for the first block, so that a file that cannot be used prints nothing.
    add_header(model, data);
    const auto flush = [&] {
      output.write({text_.data(), text_.size()});
      text_.clear();
    };
    const auto write_block = [&](const Predictions& block) {
      for (std::int64_t row = 0; row < block.rows; ++row) {
        add_row(block, row, data);
        if (text_.size() > 1 << 18) flush();
      }
    };
    predict_.on_warning = warn;
    model.predict_blocks(data, write_block, predict_);
    flush();
    output.commit();
    if (json_) print_rows_json(data.rows());
    return done;
  }

 private:
  [[nodiscard]] bool has_extension(std::initializer_list<const char*> extensions) const {
    return std::ranges::any_of(extensions, [&](const char* extension) {
      return strcasecmp(output_path_.extension().c_str(), extension) == 0;
    });
  }

  [[nodiscard]] int draw(const Model& model) const {
    if (!has_extension({".png"})) throw OptionError("a picture is written as a PNG; pass --output NAME.png");
    if (!data_.keep.empty()) throw OptionError("a picture has no room for --keep");
    const std::optional<ImageSize> size =
        data_path_.empty() ? model.image_size() : model.read(data_path_, data_).image_size();
    if (!size && !data_path_.empty())
      throw OptionError("to draw a picture, DATA must be one, or be left out");
    const ImageSize drawn = size_.value_or(size.value_or(ImageSize()));
    OutputFile output(output_path_);
    output.write(draw_png(model, drawn, predict_));
    output.commit();
    if (json_) print_rows_json(std::int64_t{drawn.width} * drawn.height);
    return done;
  }

  void add_cell(const std::string& cell) {
    text_.append(cell);
    text_.push_back(',');
  }
  void end_row() { text_[text_.size() - 1] = '\n'; }

  void add_header(const Model& model, const Dataset& data) {
    const std::vector<std::string> kept = data.kept_names();
    kept_ = kept.size();
    const bool classifies = model.task() == Task::classification;
    for (const std::string& name :
         classifies ? std::vector{model.targets().front().name} : model.output_names()) {
      const bool clashes = std::find(kept.begin(), kept.end(), name) != kept.end();
      add_cell(csv_cell(clashes ? "predicted_" + name : name));
    }
    for (const std::string& label : model.labels()) {
      if (probabilities_) add_cell(csv_cell("p_" + label));
    }
    for (const ColumnInfo& target : model.targets()) {
      if (!predict_.interval) break;
      add_cell(csv_cell("lower_" + target.name));
      add_cell(csv_cell("upper_" + target.name));
    }
    for (const std::string& name : kept) add_cell(csv_cell(name));
    end_row();
  }

  void add_row(const Predictions& block, std::int64_t row, const Dataset& data) {
    if (!labels_.empty()) add_cell(labels_[block.classes[row]]);
    if (labels_.empty() || probabilities_) {
      for (int i = 0; i < block.columns; ++i)
        fmt::format_to(fmt::appender(text_), FMT_COMPILE("{},"), block.at(row, i));
    }
    for (std::int64_t i = row * block.columns; predict_.interval && i < (row + 1) * block.columns; ++i)
      fmt::format_to(fmt::appender(text_), FMT_COMPILE("{},{},"), block.lower[i], block.upper[i]);
    for (std::size_t i = 0; i < kept_; ++i) add_cell(csv_cell(data.kept(i, block.first_row + row)));
    end_row();
  }

  std::filesystem::path model_path_;
  std::filesystem::path data_path_;
  std::filesystem::path output_path_ = "-";
  std::optional<ImageSize> size_;
  DataOptions data_;
  PredictOptions predict_;
  bool probabilities_ = false;
  bool json_ = false;

  std::vector<std::string> labels_;  ///< As cells.
  std::size_t kept_ = 0;
  fmt::memory_buffer text_;
};

}  // namespace

std::unique_ptr<Command> predict_command() { return std::make_unique<Predict>(); }

}  // namespace hingefit::cli
