#include "hingefit/errors.hpp"
#include "hingefit/output_file.hpp"
#include "hingefit/text.hpp"
#include "support/files.hpp"

namespace hingefit::test {
namespace {

namespace fs = std::filesystem;

void save(const fs::path& path, std::string_view bytes) {
  OutputFile output(path);
  output.write(bytes);
  output.commit();
}

TEST(OutputFile, ChangesNothingUntilItIsCommitted) {
  const Scratch scratch;
  const fs::path path = scratch.write("a", "old");
  OutputFile(path).write("new");
  EXPECT_EQ(contents(path), "old");
  save(path, "new");
  EXPECT_EQ(contents(path), "new");
  EXPECT_EQ(scratch.files(), 1);
}

TEST(OutputFile, KeepsPermissionsAndLinks) {
  const Scratch scratch;
  constexpr fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(scratch.write("a", "old"), secret);
  fs::create_symlink("a", scratch / "link");
  save(scratch / "link", "new");
  EXPECT_TRUE(fs::is_symlink(scratch / "link"));
  EXPECT_EQ(contents(scratch / "a"), "new");
  EXPECT_EQ(fs::status(scratch / "a").permissions(), secret);
}

TEST(OutputFile, SaysWhyAPathCannotBeWritten) {
  const Scratch scratch;
  EXPECT_TRUE(has(message_of<OutputError>([&] { save(scratch / "none/a", ""); }), "No such file"));
  EXPECT_TRUE(has(message_of<OutputError>([&] { save(scratch.path(), ""); }), "Is a directory"));
}

TEST(Text, NoCellBecomesAFormula) {
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell("@SUM(A1)"), "'@SUM(A1)");
  EXPECT_EQ(csv_cell("-2+3"), "'-2+3");
  EXPECT_EQ(csv_cell("+inf"), "'+inf");
  EXPECT_EQ(csv_cell(" =1"), "' =1");
  EXPECT_EQ(csv_cell("\t=1"), "\"'\t=1\"");
  EXPECT_EQ(csv_cell("a;=1"), "\"a;=1\"");
  EXPECT_EQ(csv_cell("=A(\"x\",1)"), "\"'=A(\"\"x\"\",1)\"");
  for (const char* harmless : {"-1", "+1", "-1.5e-3", "-", "a=b", "K\u00f6ln"})
    EXPECT_EQ(csv_cell(harmless), harmless);
}

TEST(Text, NothingActsOnATerminal) {
  EXPECT_EQ(printable("\x1b[31mK\u00f6ln\r\n\xc2\x9b\xff"), "\\x1b[31mK\u00f6ln\\x0d\\x0a\\xc2\\x9b\\xff");
  EXPECT_EQ(csv_cell("\x1b]0;x\a"), "\"\\x1b]0;x\\x07\"");
}

}  // namespace
}  // namespace hingefit::test
