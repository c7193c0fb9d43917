// Character sets, compression, other formats, and files that change.

#include <archive.h>
#include <archive_entry.h>

#include <csignal>

#include "data/npy.hpp"
#include "data/tables.hpp"

namespace hingefit::test {
namespace {

using namespace std::string_literals;

const std::string houses = "city,price\nZ\u00fcrich,5 \u20ac\n\u00c5rhus,7 \u20ac\nZ\u00fcrich,6 \u20ac\n";

std::string packed(int format, int filter, const std::vector<std::string>& names,
                   const std::string& contents) {
  std::string bytes(1 << 16, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format(writer, format);
  archive_write_add_filter(writer, filter);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  for (const std::string& name : names) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(contents));
    archive_write_header(writer, entry);
    archive_write_data(writer, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  bytes.resize(size);
  return bytes;
}

TEST(Containers, OtherCharacterSetsGiveTheSameTable) {
  const std::string expected = dump(table_in(houses));
  EXPECT_EQ(dump(table_in("city,price\nZ\xFCrich,5 \x80\n\xC5rhus,7 \x80\nZ\xFCrich,6 \x80\n")), expected);
  const std::u16string wide =
      u"\ufeffcity,price\nZ\u00fcrich,5 \u20ac\n\u00c5rhus,7 \u20ac\nZ\u00fcrich,6 \u20ac\n";
  std::string utf16(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  for (int order = 0; order < 2; ++order) {
    EXPECT_EQ(dump(table_in(utf16)), expected);
    EXPECT_EQ(dump(table_in(utf16.substr(2))), expected) << "with no byte-order mark";
    for (std::size_t i = 0; i < utf16.size(); i += 2) std::swap(utf16[i], utf16[i + 1]);
  }
  EXPECT_EQ(dump(table_in("a,y\n\xA3\xF3"
                          "d\x9F,1\n",
                          {.charset = "windows-1250"})),
            "a=<\u0141\u00f3d\u017a> y=1");
  EXPECT_TRUE(has(fault_in(houses, {.charset = "no such"}), "--charset"));
  const Table late =
      table_in(lines("a,y", 50'000, [](int i) { return i < 49'999 ? "Paris,1" : "K\xF6ln,2"; }));
  EXPECT_EQ(late.columns[0].labels[0], "K\u00f6ln");
}

TEST(Containers, CompressedFilesGiveTheSameTableUnlessTheyAreCutShort) {
  const std::vector<std::pair<int, int>> kinds{
      {ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_GZIP},      {ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_BZIP2},
      {ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_XZ},        {ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_ZSTD},
      {ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_LZ4},       {ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE},
      {ARCHIVE_FORMAT_TAR_USTAR, ARCHIVE_FILTER_GZIP}};
  const std::string text =
      lines("a,y", 3000, [](int i) { return fmt::format("{}.5,{}", i * 7919 % 1009, i); });
  for (const auto& [format, filter] : kinds) {
    const std::string bytes = packed(format, filter, {"t.csv"}, text);
    EXPECT_TRUE(dump(table_in(bytes)) == dump(table_in(text))) << filter;
    EXPECT_TRUE(has(fault_in(bytes.substr(0, bytes.size() / 2)), "t.csv")) << filter;
  }
  EXPECT_EQ(table_in(packed(ARCHIVE_FORMAT_ZIP, 0, {"t.csv", "__MACOSX/._t.csv"}, houses)).rows, 3);
  EXPECT_EQ(table_in(packed(ARCHIVE_FORMAT_ZIP, 0, {"arr_0.npy"}, npy_header(1, 2) + "abcdefgh")).rows, 1);
}

TEST(Containers, OtherFormatsAreNamedWithTheWayIn) {
  const auto zip_of = [](const std::vector<std::string>& names) {
    return packed(ARCHIVE_FORMAT_ZIP, 0, names, houses);
  };
  EXPECT_TRUE(
      has(fault_in(zip_of({"[Content_Types].xml", "xl/workbook.xml"})), "(.xlsx); save the sheet as CSV"));
  EXPECT_TRUE(has(fault_in(zip_of({"x.npy", "y.npy"})), "--target-file"));
  EXPECT_TRUE(has(fault_in(zip_of({"a.csv", "b.csv"})), "archive of 2 files"));
  EXPECT_TRUE(has(fault_in("PAR1\x15\x04\x15\0PAR1"s), "Parquet"));
  EXPECT_EQ(table_in("PAR1,y\n1,2\n").rows, 1);
}

TEST(Containers, AFileThatIsCutShortWhileItIsReadIsAnError) {
  const Scratch scratch;
  const auto path = scratch.write("t.csv", lines("a,y", 100'000, [](int) { return "1,2"; }));
  {
    const auto file = InputFile::open(path);
    std::filesystem::resize_file(path, 100);
    EXPECT_TRUE(has(message_of<InputError>([&] { read_table(file, {}); }), "changed while it was in use"));
  }
  struct sigaction action{};
  sigaction(SIGBUS, nullptr, &action);
  EXPECT_EQ(action.sa_handler, SIG_DFL);
}

}  // namespace
}  // namespace hingefit::test
