#include "hingefit/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "hingefit/errors.hpp"
#include "hingefit/text.hpp"

namespace hingefit {
namespace {

namespace fs = std::filesystem;

bool is_standard_output(const struct stat& file) {
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev && output.st_ino == file.st_ino;
}

/// Follows links, even to a file that is yet to be made.
fs::path followed(fs::path path) {
  std::error_code error;
  for (int links = 0; links < 40 && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path.has_parent_path() ? path : "." / path;
}

fs::path draft_beside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".hingefit-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  struct stat existing{};
  const bool exists = path != "-" && stat(path.c_str(), &existing) == 0;
  if (path == "-" || (exists && is_standard_output(existing))) {
    descriptor_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (exists ? access(path.c_str(), W_OK) == 0 : errno == ENOENT && !path.empty()) {
    open_draft();
    if (exists && descriptor_ >= 0) {
      // Some users and file systems cannot set these, and the file is still worth having.
      std::ignore = fchown(descriptor_, existing.st_uid, existing.st_gid);
      fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
    }
  }
  if (descriptor_ < 0) fail();
}

void OutputFile::open_draft() {
  destination_ = followed(path_);
  // A draft with no name leaves nothing behind if the process is killed. Not every file system has them.
  if (access("/proc/self/fd", F_OK) == 0) {
    descriptor_ = open(destination_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
  }
  if (descriptor_ >= 0) return;
  draft_ = draft_beside(destination_);
  descriptor_ = open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::commit() {
  if (destination_.empty()) return;
  if (fsync(descriptor_) != 0) fail();
  if (draft_.empty()) {
    draft_ = draft_beside(destination_);
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  }
  if (rename(draft_.c_str(), destination_.c_str()) != 0) fail();
  draft_.clear();
  // Until its folder is synced, a power cut can undo the rename. The file is in place whether or not that
  // works.
  if (const int folder = open(destination_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
      folder >= 0) {
    fsync(folder);
    close(folder);
  }
  destination_.clear();
}

void OutputFile::fail() const {
  const std::string reason = std::generic_category().message(errno);
  throw OutputError(fmt::format("cannot write {}: {}",
                                path_ == "-" ? "standard output" : printable(path_.string()), reason));
}

}  // namespace hingefit
