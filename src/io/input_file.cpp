#include "io/input_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "hingefit/errors.hpp"
#include "hingefit/text.hpp"

namespace hingefit {
namespace {

struct Descriptor {
  int number;
  ~Descriptor() { close(number); }
};

}  // namespace

std::shared_ptr<const InputFile> InputFile::open(const std::filesystem::path& path) {
  const bool is_standard = path == "-";
  auto file = std::make_shared<InputFile>(is_standard ? "standard input" : printable(path.string()), "");
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    const std::string reason = std::generic_category().message(errno);
    throw InputError(fmt::format("cannot read {}: {}", file->name_, reason));
  };
  const Descriptor descriptor{is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status{};
  check(descriptor.number >= 0 && fstat(descriptor.number, &status) == 0);

  if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(descriptor.number, 0, SEEK_CUR) == 0) {
    void* mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor.number, 0);
    check(mapping != MAP_FAILED);
    file->mapping_ = mapping;
    file->bytes_ = {static_cast<const char*>(mapping), static_cast<std::size_t>(status.st_size)};
    return file;
  }
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = read(descriptor.number, buffer.data(), buffer.size())) {
    check(count > 0 || errno == EINTR);
    if (count > 0) file->copy_.append(buffer.data(), count);
  }
  file->bytes_ = file->copy_;
  return file;
}

InputFile::~InputFile() {
  if (mapping_ != nullptr) munmap(mapping_, bytes_.size());
}

void InputFile::release(std::string_view rest) const {
  if (mapping_ != nullptr) madvise(mapping_, rest.data() - bytes_.data(), MADV_DONTNEED);
}

}  // namespace hingefit
