#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <array>
#include <cstdio>

#include "command.hpp"
#include "console.hpp"
#include "interruption.hpp"

namespace hingefit::cli {
namespace {

struct Entry {
  const char* name;
  const char* help;
  std::unique_ptr<Command> (*make)();
};

constexpr std::array commands{
    Entry{"train", "Fit a model to a table", train_command},
    Entry{"predict", "Write a model's predictions as CSV", predict_command},
    Entry{"evaluate", "Score a model on rows with known targets", evaluate_command},
    Entry{"sweep", "Compare networks, from too simple to overfitted", sweep_command},
    Entry{"inspect", "Print a model's columns, formula and knots", inspect_command},
    Entry{"plot", "Draw a model as SVG", plot_command},
    Entry{"export", "Write a model as ONNX, or as a C header", export_command},
    Entry{"verify", "Check every usable engine against the reference", verify_command},
    Entry{"bench", "Time training on random data", bench_command},
    Entry{"tune", "Calibrate the choice of kernels for this GPU", tune_command},
    Entry{"synth", "Write a synthetic data set", synth_command},
};

void add_option(CLI::App& parser, const Option& option) {
  const auto set = [option](const std::string& text) {
    try {
      option.set(text);
    } catch (const OptionError& error) {
      throw OptionError(option.name + ": " + error.what());
    }
  };
  if (option.value_name.empty()) {
    parser.add_flag_callback(option.name, [set] { set(""); }, option.help)->group(option.group);
    return;
  }
  CLI::Option* added =
      parser.add_option(option.name, CLI::callback_t(), option.help)->each(set)->required(option.required);
  added->type_name(option.value_name)->group(option.group);
  if (option.repeats) added->take_all();
}

int run(int argc, char** argv) {
  CLI::App app("Fast training of small neural networks on CPUs and GPUs", "hingefit");
  app.set_version_flag("--version", "hingefit " HINGEFIT_VERSION);
  app.require_subcommand(0, 1);
  std::unique_ptr<Command> command;
  for (const Entry& entry : commands) {
    CLI::App* parser = app.add_subcommand(entry.name, entry.help);
    // Declaring every command's options would be much of the time to start.
    if (argc < 2 || std::string_view(argv[1]) != entry.name) continue;
    Options options;
    command = entry.make();
    command->declare(options);
    for (const Option& option : options.all()) add_option(*parser, option);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw OptionError(std::string(error.what()) + "; see --help");
  }
  if (command) return command->run();
  std::fputs(app.help().c_str(), stderr);
  return bad_usage;
}

int fail(int status, const char* message) {
  set_quiet(false);
  tell(std::string("error: ") + message);
  return status;
}

}  // namespace
}  // namespace hingefit::cli

int main(int argc, char** argv) {
  namespace cli = hingefit::cli;
  cli::reserve_standard_streams();
  cli::handle_signals();
  try {
    return cli::run(argc, argv);
  } catch (const hingefit::InputError& error) {
    return cli::fail(cli::bad_usage, error.what());
  } catch (const hingefit::OptionError& error) {
    return cli::fail(cli::bad_usage, error.what());
  } catch (const std::bad_alloc&) {
    return cli::fail(cli::failed, "out of memory");
  } catch (const std::exception& error) {
    return cli::fail(cli::failed, error.what());
  }
}
