#include "support/unpack.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  std::string_view sign;
  const char* name;
  const char* way_in;
};

constexpr const char* from_a_spreadsheet = "save the sheet as CSV";
constexpr std::array by_first_bytes{
    OtherFormat{"PAR1\x15", "a Parquet file",
                "convert it to CSV, as with pandas.read_parquet(path).to_csv(new_path)"},
    OtherFormat{"ARROW1\0"sv, "an Arrow (Feather) file",
                "convert it to CSV, as with pandas.read_feather(path).to_csv(new_path)"},
    OtherFormat{"\xD0\xCF\x11\xE0", "an Excel workbook (.xls)", from_a_spreadsheet},
    OtherFormat{"\x89HDF", "an HDF5 file", "write the table as CSV, or with numpy.save"},
    OtherFormat{"SQLite format 3\0"sv, "an SQLite database",
                "write the table as CSV, with sqlite3 -csv -header"}};
constexpr std::array by_member{
    OtherFormat{"[Content_Types].xml", "an Excel workbook (.xlsx)", from_a_spreadsheet},
    OtherFormat{"content.xml", "an OpenDocument spreadsheet (.ods)", from_a_spreadsheet},
    OtherFormat{".npy", "an .npz archive of several arrays",
                "write each with numpy.save, and pass the targets' file to --target-file"}};

[[noreturn]] void refuse(const InputFile& file, const OtherFormat& format) {
  throw InputError(fmt::format("{} is {}; {}", file.name(), format.name, format.way_in));
}

[[noreturn]] void refuse_several(const InputFile& file, const std::vector<std::string>& members) {
  for (const OtherFormat& format : by_member) {
    if (std::ranges::any_of(members,
                            [&](const std::string& member) { return member.ends_with(format.sign); }))
      refuse(file, format);
  }
  throw InputError(fmt::format("{} is an archive of {}; unpack it, and name the table", file.name(),
                               counted(std::ssize(members), "file")));
}

std::shared_ptr<const InputFile> contents_of(const std::shared_ptr<const InputFile>& file) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  if (!reader) throw std::bad_alloc();
  const auto checked = [&](auto status) {
    if (status >= ARCHIVE_OK) return status;
    const char* reason = archive_error_string(reader.get());
    throw InputError(fmt::format("{} cannot be unpacked: {}", file->name(),
                                 printable(reason != nullptr ? reason : "it is damaged or cut short")));
  };
  // Not every filter, since some would start other programs.
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
        archive_read_support_filter_zstd, archive_read_support_filter_lz4, archive_read_support_format_zip,
        archive_read_support_format_7zip, archive_read_support_format_tar, archive_read_support_format_raw}) {
    support(reader.get());
  }
  checked(archive_read_open_memory(reader.get(), file->bytes().data(), file->bytes().size()));

  std::vector<std::string> members;
  std::string contents;
  for (archive_entry* entry = nullptr;;) {
    // A warning is of a name that the locale cannot spell.
    const int status = archive_read_next_header(reader.get(), &entry);
    if (status != ARCHIVE_WARN && checked(status) == ARCHIVE_EOF) break;
    if (archive_format(reader.get()) == ARCHIVE_FORMAT_RAW && archive_filter_count(reader.get()) == 1)
      return file;
    const std::string name = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    // macOS adds a hidden twin of each file.
    if (archive_entry_filetype(entry) != AE_IFREG ||
        std::filesystem::path(name).filename().string().starts_with("._"))
      continue;
    members.push_back(name);
    std::array<char, 1 << 16> buffer;
    while (members.size() == 1) {
      const auto count = checked(archive_read_data(reader.get(), buffer.data(), buffer.size()));
      if (count == 0) break;
      contents.append(buffer.data(), count);
    }
  }
  if (members.size() != 1) refuse_several(*file, members);
  return std::make_shared<InputFile>(file->name(), std::move(contents));
}

}  // namespace

std::shared_ptr<const InputFile> unpacked(const std::shared_ptr<const InputFile>& file) {
  auto contents = file->bytes().empty() ? file : contents_of(file);
  for (const OtherFormat& format : by_first_bytes) {
    if (contents->bytes().starts_with(format.sign)) refuse(*file, format);
  }
  return contents;
}

}  // namespace hingefit
