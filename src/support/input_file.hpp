#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/mapping.hpp"

namespace hingefit {

/// A file's bytes: mapped if it is a regular file, and otherwise read into memory.
class InputFile {
 public:
  /// `-` is standard input. Throws InputError.
  static std::shared_ptr<const InputFile> open(const std::filesystem::path& path);

  InputFile(std::string name, std::string bytes)
      : name_(std::move(name)), copy_(std::move(bytes)), bytes_(copy_) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool is_mapped() const { return mapping_.has_value(); }
  /// Lets the system take back the memory of the bytes before `rest`. They can still be read.
  void release(std::string_view rest) const;
  /// Throws InputError if it is mapped, and has been written to since it was opened.
  void check_unchanged() const;

 private:
  std::string name_;
  std::string copy_;
  std::string_view bytes_;
  std::optional<Mapping> mapping_;
  int descriptor_ = -1;
  struct stat status_{};
};

}  // namespace hingefit
