#include "command.hpp"
#include "interruption.hpp"
#include "json_output.hpp"
#include "paths.hpp"

namespace hingefit::cli {
namespace {

class Synth final : public Command {
 public:
  void declare(Options& options) override {
    options.choice<SyntheticKind>("KIND", "The function to sample", synthetic_.kind).required = true;
    options.add("--rows", "N", "How many to make", synthetic_.rows).required = true;
    options
        .add("--output", "FILE", "NPY if it ends in .npy, and otherwise CSV; - for standard output", output_)
        .required = true;
    options.add_synthetic(synthetic_);
    options.add("--seed", "N", "Picks the rows, not the function (default 0)", synthetic_.seed);
    options.add_json(json_);
  }

  int run() override {
    if (json_ && output_ == "-") throw OptionError("--json needs --output to be a file");
    if (output_ == "-") act_as_a_filter();
    check_output("--output", output_, {});
    write_synthetic(synthetic_, output_);
    if (json_) print_rows_json(synthetic_.rows);
    return done;
  }

 private:
  SyntheticOptions synthetic_;
  std::filesystem::path output_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> synth_command() { return std::make_unique<Synth>(); }

}  // namespace hingefit::cli
