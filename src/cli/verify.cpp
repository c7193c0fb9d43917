#include <fmt/format.h>

#include <algorithm>

#include "command.hpp"
#include "console.hpp"
#include "json_output.hpp"

namespace hingefit::cli {
namespace {

void print_check(const Check& check) {
  print(fmt::format("{:4}  {:13}  {:4}  {:40}  {} {:.1e}, tolerance {:.1e}", check.passed() ? "ok" : "FAIL",
                    check.engine.name, name_of(check.engine.precision), check.name, check.tensor, check.error,
                    check.tolerance));
}

class Verify final : public Command {
 public:
  void declare(Options& options) override {
    options.add("--device", "NAME", "cpu, cuda or cuda:N (default: all that this machine has)",
                verify_.device);
    options.add("--engine", "NAME", "Check only this engine", verify_.engine);
    options.add_json(json_);
  }

  int run() override {
    if (!json_) verify_.on_check = print_check;
    const std::vector<Check> checks = verify(verify_);
    const auto passed = std::ranges::count_if(checks, &Check::passed);
    json_ ? print_json(checks) : print(fmt::format("{} of {} checks passed", passed, checks.size()));
    return passed == std::ssize(checks) ? done : failed;
  }

 private:
  VerifyOptions verify_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<Verify>(); }

}  // namespace hingefit::cli
