#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hingefit::cuda {

/// All that a plan may know about the hardware.
struct Card {
  std::string name{};
  int compute_capability = 0;  ///< 90 for 9.0.
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;  ///< The most that a kernel may ask for.
  int shared_bytes_per_multiprocessor = 0;
  std::int64_t memory_bytes = 0;
};

/// Why card number `index` cannot be used, or nothing if it can. Safe on a machine with no driver.
std::optional<std::string> card_obstacle(int index);

Card describe_card(int index);

}  // namespace hingefit::cuda
