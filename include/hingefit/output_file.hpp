#pragma once

#include <filesystem>
#include <string_view>

#include "hingefit/api.hpp"

namespace hingefit {

/// A file that appears whole or not at all: until commit(), whatever is at its path stays as it was. It keeps
/// the permissions of the file that it replaces. Pipes, devices and `-` (standard output) are written
/// directly. Every step throws OutputError, so opening one also shows whether its path can be written.
class HINGEFIT_API OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void open_draft();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path destination_;  ///< With links followed. Empty when writing directly.
  std::filesystem::path draft_;        ///< Empty while the draft has no name.
  int descriptor_ = -1;
};

}  // namespace hingefit
