#include "training_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "interruption.hpp"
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
  const TaskChoice choice = choose_task(data, options);
  for (const auto& [key, names] : groups) {
    const auto [role, kind] = key;
    const std::string heading = role == ColumnRole::input    ? fmt::format("{} inputs", name_of(kind))
                                : role == ColumnRole::target ? fmt::format("{} target", name_of(choice.task))
                                                             : std::string(name_of(role));
    const std::span shown = std::span(names).first(std::min(names.size(), most_names));
    const std::string more =
        shown.size() < names.size() ? fmt::format(" and {} more", names.size() - shown.size()) : "";
    tell(fmt::format("  {}: {}{}", heading, fmt::join(shown, ", "), more));
    if (role == ColumnRole::target && choice.whole_numbers > 0) {
      tell(fmt::format("    it holds {} whole numbers; if they stand for classes, pass --task classification",
                       choice.whole_numbers));
    }
  }
  warn_all(data);
}

}  // namespace

std::vector<int> parse_hidden(const std::string& text) {
  std::vector<int> widths;
  if (text != "none") parse(text, widths);
  return widths;
}

std::string describe(std::span<const InputEncoding> encodings) {
  std::vector<std::string_view> kinds;
  for (const InputEncoding& encoding : encodings) {
    if (encoding.kind != EncodingKind::none && std::ranges::count(kinds, name_of(encoding.kind)) == 0)
      kinds.push_back(name_of(encoding.kind));
  }
  return fmt::to_string(fmt::join(kinds, " and "));
}

std::string describe(const Recipe& recipe) {
  std::string network = recipe.hidden.empty()
                            ? "linear"
                            : fmt::format("{} {}", fmt::join(recipe.hidden, ","), name_of(recipe.activation));
  if (!recipe.encodings.empty()) network += " after " + describe(recipe.encodings);
  if (recipe.input_noise > 0) return fmt::format("{} with input noise {}", network, recipe.input_noise);
  return recipe.features == Features::plain ? network
                                            : fmt::format("{} on {}", network, name_of(recipe.features));
}

void TrainingCommand::declare_files(Options& options, bool needs_output) {
  options.add("DATA", "FILE", "A CSV, NPY, PNG or JPEG file, or - for standard input", data_path_);
  options.add("--output", "FILE", "Where to save the model", output_).required = needs_output;
  options.choice<Preset>("--preset", "What chooses the settings that are not given", train_.preset);
  options.add("--seed", "N", "For the initial weights, the shuffle and the held-out rows (default 0)",
              train_.seed);
  options.add_json(json_);
}

void TrainingCommand::declare_synthetic(Options& options) {
  options.group("Rows made on demand, in place of DATA");
  options.choice<SyntheticKind>("--synthetic", "The function to sample", synthetic_kind_);
  options.add("--rows", "N", "How many to make", synthetic_rows_);
  options.add_synthetic(synthetic_, &describes_synthetic_);
}

void TrainingCommand::declare_columns(Options& options) {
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
  options.choice<Features>("--features", "What the network sees of each number", train_.features);
  options.add("--encoding", "NAME[:COLUMNS,SETTINGS]",
              "Trained with the network, and may be repeated: " + alternatives(Spellings<EncodingKind>::all),
              train_.encodings);
  options.flag("--no-scaling", "Use numbers as they are, not standardised", train_.scaling, false);
}

void TrainingCommand::declare_training(Options& options) {
  options.group("Training");
  options.choice<Loss>("--loss", "What to minimise", train_.loss);
  options.add("--huber-delta", "X", "Where huber turns linear, in standard deviations of the target",
              train_.huber_delta);
  options.add("--quantiles", "LEVELS", "For the quantile loss, such as 0.1,0.5,0.9 (default 0.5)",
              train_.quantiles);
  options.choice<OutputActivation>("--output-activation", "After the last layer", train_.output_activation);
  options.choice<Optimizer>("--optimizer", "How to step", train_.optimizer);
  options.choice<Schedule>("--schedule", "How the learning rate falls", train_.schedule);
  options.add("--warm-up", "SHARE", "Of all steps, over which the learning rate rises", train_.warm_up);
  options.add("--momentum", "X", "SGD's momentum, or Adam's beta1", train_.momentum);
  options.add("--beta2", "X", "Adam's beta2", train_.beta2);
  options.add("--weight-decay", "X", "As in PyTorch", train_.weight_decay);
  options.add("--parameter-group", "NAME:SETTINGS",
              "Such as biases:weight-decay=0 or layers.0:learning-rate=0; may be repeated",
              train_.parameter_groups);
  options.add("--dropout", "SHARE", "Of the hidden units, left out of each step", train_.dropout);
  options.custom("--batch-size", "N", "Rows per step, or full", [this](const std::string& text) {
    train_.batch_size = full_batch;
    if (text != "full") parse(text, train_.batch_size);
  });
  options.add("--epochs", "N", "Passes over the rows; 0 saves the initial weights", train_.epochs);
  options.flag("--no-shuffle", "Take the rows in the file's order", train_.shuffle, false);
}

void TrainingCommand::declare_holding_out(Options& options) {
  options.group("Held-out rows");
  options.add("--held-out", "SHARE", "Of the rows, set aside to validate by", train_.held_out);
  options.choice<Split>("--split", "Any rows, the latest, or whole groups", train_.split);
  options.add("--split-column", "COLUMN", "Each row's time (default: the file's order) or group",
              train_.split_column);
  options.add("--validation", "FILE", "Validate by these rows instead", validation_path_);
  options.add("--validation-target-file", "FILE", "Their targets, as for --target-file", validation_targets_);
}

void TrainingCommand::check_outputs() const {
  if (output_ == "-") throw OptionError("--output must be a file");
  const std::filesystem::path& checkpoint = train_.checkpoint.path;
  if (!output_.empty())
    check_output("--output", output_, {data_path_, data_.target_file, validation_path_, validation_targets_});
  if (checkpoint.empty()) return;
  check_output("--checkpoint", checkpoint,
               {data_path_, data_.target_file, validation_path_, validation_targets_, output_});
}

std::optional<SyntheticOptions> TrainingCommand::synthetic() const {
  if (!synthetic_kind_) return std::nullopt;
  if (!synthetic_rows_) throw OptionError("--synthetic needs --rows");
  SyntheticOptions options = synthetic_;
  options.kind = *synthetic_kind_;
  options.rows = *synthetic_rows_;
  options.seed = train_.seed;
  return options;
}

Dataset TrainingCommand::load() const {
  if (const auto options = synthetic()) {
    if (!data_path_.empty()) throw OptionError("give either DATA or --synthetic, not both");
    const bool picks_columns = !data_.targets.empty() || !data_.ignore.empty() ||
                               !data_.categorical.empty() || !data_.weights.empty() ||
                               !data_.target_file.empty() || !data_.missing.empty();
    if (picks_columns)
      throw OptionError("--synthetic has fixed columns; to choose among them, write a file with synth");
    return synthesize(*options);
  }
  if (synthetic_rows_ || describes_synthetic_)
    throw OptionError("--rows, --inputs and --noise need --synthetic");
  if (data_path_.empty()) throw OptionError("DATA is required, or else --synthetic");
  if (!train_.init) return read_data(data_path_, data_);
  if (!data_.targets.empty() || !data_.categorical.empty() || !data_.numeric.empty())
    throw OptionError(
        "--init keeps the model's columns, so it does not go with --target, --categorical or --numeric");
  Dataset data = train_.init->read(data_path_, data_);
  if (!data_.weights.empty() &&
      std::ranges::count(data.columns(), ColumnRole::weight, &ColumnInfo::role) == 0)
    throw OptionError(fmt::format("--weights names the column {}, which the data lacks", data_.weights));
  return data;
}

Dataset TrainingCommand::prepare() {
  if (validation_path_.empty() && !validation_targets_.empty())
    throw OptionError("--validation-target-file needs --validation");
  if (train_.split == Split::group && !train_.split_column.empty()) {
    // The model is for groups that it has not met, so their names are no input.
    data_.keep.push_back(train_.split_column);
    data_.ignore.push_back(train_.split_column);
  }
  Dataset data = load();
  if (train_.communicator == nullptr || train_.communicator->rank() == 0) describe_data(data, train_);
  if (!validation_path_.empty()) {
    // A model reads a file just as its training data was read, even before it has been trained.
    const Model reader = train_.init ? *train_.init
                                     : train(data, {.preset = Preset::plain,
                                                    .task = train_.task,
                                                    .hidden = Hidden::none(),
                                                    .output_activation = train_.output_activation,
                                                    .loss = train_.loss,
                                                    .epochs = 0,
                                                    .compute = {.device = Device::cpu()},
                                                    .communicator = train_.communicator})
                                           .model;
    train_.validation = reader.read(validation_path_, {.target_file = validation_targets_,
                                                       .header = data_.header,
                                                       .delimiter = data_.delimiter,
                                                       .skip_lines = data_.skip_lines,
                                                       .charset = data_.charset,
                                                       .time_zone = data_.time_zone});
    warn_all(*train_.validation);
  }
  train_.on_warning = warn;
  train_.on_progress = [this](const Progress& progress) {
    defer_interruption();
    display_.show(progress);
    return is_interrupted() ? Next::stop : Next::go_on;
  };
  return data;
}

}  // namespace hingefit::cli
