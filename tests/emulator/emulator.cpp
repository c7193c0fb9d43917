#include "tests/emulator/emulator.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "tests/emulator/internal.hpp"

namespace hingefit::emulator {
namespace {

Order order_from_environment() {
  const char* value = std::getenv("HINGEFIT_EMULATOR_ORDER");
  const std::string_view name = value != nullptr ? value : "forward";
  if (name == "reversed") return Order::reversed;
  if (name == "shuffled") return Order::shuffled;
  require(name == "forward", "HINGEFIT_EMULATOR_ORDER must be forward, reversed or shuffled");
  return Order::forward;
}

Settings settings_from_environment() {
  const Order order = order_from_environment();
  const char* gpu = std::getenv("HINGEFIT_EMULATOR_GPU");
  if (gpu == nullptr) return {.order = order};
  if (gpu == std::string_view("h100")) return {.order = order, .multiprocessors = 132};
  const auto geforce = [order](int capability, int multiprocessors) {
    return Settings{.order = order,
                    .compute_capability = capability,
                    .multiprocessors = multiprocessors,
                    .shared_bytes_per_block = 99 * 1024};
  };
  if (gpu == std::string_view("rtx4090")) return geforce(89, 128);
  if (gpu == std::string_view("rtx5090")) return geforce(120, 170);
  require(gpu == std::string_view("laptop"),
          "HINGEFIT_EMULATOR_GPU must be h100, laptop, rtx4090 or rtx5090");
  return geforce(89, 20);
}

Settings& current_settings() {
  static Settings current = settings_from_environment();
  return current;
}

int64_t resources = 0;

}  // namespace

ScopedSettings::ScopedSettings(const Settings& settings) : previous_(current_settings()) {
  current_settings() = settings;
  activity() = {};
}

ScopedSettings::~ScopedSettings() { current_settings() = previous_; }

const Settings& settings() { return current_settings(); }

Activity& activity() {
  static Activity counts;
  return counts;
}

void count_resource(int change) {
  current_gpu();
  resources += change;
}
int64_t live_resources() { return resources; }

void fail(std::string_view message) {
  fmt::print(stderr, "emulator: {}\n", message);
  std::abort();
}

}  // namespace hingefit::emulator
