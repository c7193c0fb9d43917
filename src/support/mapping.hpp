#pragma once

#include <cstddef>
#include <string_view>

namespace hingefit {

/// A file in memory. If the file is cut short, it reads as zeros, where the system would kill the process.
/// For that, SIGBUS has a handler while any Mapping lives. It passes on all other faults.
class Mapping {
 public:
  /// Throws std::system_error.
  Mapping(int descriptor, std::size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::string_view bytes() const;
  /// Whether a part could not be read, so that all is zeros now.
  [[nodiscard]] bool is_lost() const;
  /// Lets the system take back the memory of the first bytes. They can still be read.
  void release(std::size_t size) const;

  struct Region;

 private:
  Region* region_;
};

}  // namespace hingefit
