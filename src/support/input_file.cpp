#include "support/input_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "hingefit/errors.hpp"
#include "hingefit/text.hpp"

namespace hingefit {

std::shared_ptr<const InputFile> InputFile::open(const std::filesystem::path& path) {
  const bool is_standard = path == "-";
  auto file = std::make_shared<InputFile>(is_standard ? "standard input" : printable(path.string()), "");
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    const std::string reason = std::generic_category().message(errno);
    throw InputError(fmt::format("cannot read {}: {}", file->name_, reason));
  };
  const int descriptor = file->descriptor_ =
      is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat& status = file->status_;
  check(descriptor >= 0 && fstat(descriptor, &status) == 0);

  if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(descriptor, 0, SEEK_CUR) == 0) {
    try {
      file->bytes_ = file->mapping_.emplace(descriptor, status.st_size).bytes();
    } catch (const std::system_error& error) {
      throw InputError(fmt::format("cannot read {}: {}", file->name_, error.code().message()));
    }
    return file;
  }
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    check(count > 0 || errno == EINTR);
    if (count > 0) file->copy_.append(buffer.data(), count);
  }
  file->bytes_ = file->copy_;
  return file;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void InputFile::release(std::string_view rest) const {
  if (mapping_) mapping_->release(rest.data() - bytes_.data());
}

void InputFile::check_unchanged() const {
  if (!mapping_) return;
  struct stat now{};
  const bool is_same = fstat(descriptor_, &now) == 0 && now.st_size == status_.st_size &&
                       now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
                       now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
  if (!is_same || mapping_->is_lost())
    throw InputError(
        name_ + " changed while it was in use; work from a copy, or replace the file by renaming another");
}

}  // namespace hingefit
