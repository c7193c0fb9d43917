#include <algorithm>
#include <nlohmann/json.hpp>

#include "data/csv/records.hpp"
#include "data/tables.hpp"

namespace hingefit::test {
namespace {

std::string fault_in(const std::string& text, const DataOptions& options = {}) {
  return message_of<Error>([&] { table_in(text, options); });
}

TEST(Layout, EveryWayOfSavingGivesTheSameTable) {
  for (const char* text : {
           "a,b,y\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "a,b,y\r\n1.5,-2000,3\r\n4,5,6.25\r\n7,8,9",
           "a,b,y\r1.5,-2000,3\r4,5,6.25\n7,8,9\r\n\n\n",
           "\ufeff\"a\",\"b\",\"y\"\n\"1.5\",\"-2000\",\"3\"\n4,5,6.25\n7,8,\"9\"\n",
           "a\tb\ty\n1.5\t-2000\t3\n4\t5\t6.25\n7\t8\t9\n",
           "a|b|y\n1.5|-2000|3\n4|5|6.25\n7|8|9\n",
           "a;b;y\n1,5;-2000;3\n4;5;6,25\n7;8;9\n",
           "a;b;y\n1,5;-2.000;3\n4;5;6,25\n7;8;9\n",
           "a;b;y\n1,5;\u22122\u00a0000,0;3\n4;5;6,25\n7;8;9\n",
           "a,b,y\n\"1,5\",-2000,3\n4,5,\"6,25\"\n7,8,9\n",
           "a,b,y\n1.5,\"(2,000)\",3\n4,5,6.25\n7,8,9\n",
           "a,b,y\n+15e-1,2000-,3.\n4,5,.625E1\n7.0D+00,80d-1,9\n",
           "a\tb\ty\n1.5\t-2 000\t3\n4\t5\t6.25\n7\t8\t9\n",
           "a,b,y\n1.5 kg,-$2000,3%\n4 kg,$5,6.25%\n7kg,$8,9%\n",
           "  a   b\ty\n 1.5  -2000\t3 \n 4    5\t6.25\n 7    8\t9\n",
           "a , b , y \n1.5, -2000, 3\n 4 , 5 , 6.25\n7, \"8\" , 9\n",
           "sep=;\na;b;y\n1.5;-2000;3\n4;5;6.25\n7;8;9\n",
           "Sales, by month\n\na,b,y\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "Sales,,\n,,\na,b,y\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "# Made: 2020-01-01\n# By: me\na,b,y\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "# a b y\n1.5 -2000 3\n4 5 6.25\n7 8 9\n",
           "# a,b,y\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "In,,Out\na,b,y\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "a,b,y\nkg,m,s\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "a,b,y\n-,$,-\n1.5,-2000,3\n4,5,6.25\n7,8,9\n",
           "a,b,y\n1.5,-2000,3\n4,5,6.25\n7,8,9\nTotal,-1987,18.25\n",
           "a,b,y,,\n1.5,-2000,3,,\n,,,,\n4,5,6.25,,\n   \n7,8,9\n,,,,\n",
           "a,b,y\n1.5,-2000,3,\n4,5,6.25,\n7,8,9,\n",
           "a,,b,y\n1.5,,-2000,3\n4,,5,6.25\n7,,8,9\n",
       }) {
    SCOPED_TRACE(text);
    const Table table = table_in(text);
    EXPECT_EQ(dump(table), "a=1.5,4,7 b=-2000,5,8 y=3,6.25,9");
    EXPECT_EQ(table.columns[table.with_role(ColumnRole::target).at(0)].name, "y");
  }
}

TEST(Layout, AFileWithNoHeaderKeepsItsFirstRow) {
  for (const char* text : {"1.5,2\n3,4.5\n", "\ufeff1.5,2\r\n3,4.5\r\n", "1,5;2\n3;4,5\n", "1,5 2\n3 4,5\n",
                           "A title\n1.5,2\n3,4.5\n", "A title,\n1.5,2\n3,4.5\n"}) {
    SCOPED_TRACE(text);
    const Table table = table_in(text);
    EXPECT_EQ(dump(table), "column_1=1.5,3 column_2=2,4.5");
    EXPECT_TRUE(has(table.layout, "no header"));
  }
  EXPECT_EQ(dump(table_in("1 000\t2\n3 000\t4\n")), "column_1=1000,3000 column_2=2,4");
  EXPECT_EQ(table_in("1,cat\n2,dog\n3,cat\n").rows, 3);
  EXPECT_EQ(table_in("red,yes\nblue,no\nred,yes\n").rows, 3);
  EXPECT_EQ(table_in("colour,sweet\nblue,no\nred,yes\n").rows, 2);
}

TEST(Layout, TheGuessAtAHeaderCanBeOverridden) {
  EXPECT_EQ(dump(table_in("2019,2020\n1,2\n3,4\n", {.header = true})), "2019=1,3 2020=2,4");
  EXPECT_EQ(table_in("colour,sweet\nblue,no\nred,yes\n", {.header = false}).rows, 3);
  EXPECT_EQ(dump(table_in("1 2 3\na,y\n1,2\n", {.skip_lines = 1})), "a=1 y=2");
  EXPECT_EQ(dump(table_in("a:y\n1:2\n", {.delimiter = ':'})), "a=1 y=2");
}

TEST(Layout, AHeaderOfNumbersIsFoundOrAskedAbout) {
  EXPECT_EQ(table_in("0,1,2\n0.5,0.25,3\n1.5,2.5,4\n").rows, 2);
  EXPECT_EQ(table_in("400,402,y\n1,2,3\n4,5,6\n", {.targets = {"y"}}).rows, 2);
  EXPECT_TRUE(has(fault_in("400,402,y\n1,2,3\n4,5,6\n"), "--header or --no-header"));
  EXPECT_TRUE(has(fault_in("name,2019,2020\na,1,2\nb,3,4\na,5,7\n"), "--header or --no-header"));
}

TEST(Layout, WhatIsSkippedIsReported) {
  const Table table = table_in("Sales\na,y\nkg,m\n1,2\n\n3,4\n5,6\nTotal,12\n");
  for (const char* part : {"t.csv:1: skipped 1 line above", "t.csv:3: skipped the row below",
                           "t.csv:5: skipped 1 empty row", "totals"}) {
    EXPECT_TRUE(has(warnings_of(table), part));
  }
  EXPECT_EQ(table_in("kind,y\nTotal,1\nPart,2\nPart,2\nTotal,3\n").rows, 4);
}

TEST(Layout, TotalsNeedNoLabel) {
  const std::string numbers = "a,b,y\n1,-2,0.33\n4,2,0.33\n2,0,0.33\n9,1,5\n3,-1,2\n";
  const std::string shops = "id,shop,y\n1,a,10\n2,b,20\n3,a,15\n4,b,5\n5,a,50\n";
  const std::string many = lines("a,y", 30'000, [](int i) { return fmt::format("{},1.5", i % 2); });
  for (const auto& [body, totals] :
       {std::pair(numbers, "19,0,7.995\n"), std::pair(numbers, ",,7.99\r\n,,\r\n"), std::pair(shops, ",,100"),
        std::pair(many, "15000,45000\n")}) {
    const Table table = table_in(body + totals);
    EXPECT_EQ(dump(table), dump(table_in(body))) << totals;
    EXPECT_TRUE(has(warnings_of(table), "totals"));
  }
  for (const std::string& data :
       {numbers + "19,1,7.99\n", numbers + "18,0,7.99\n", shops + "6,b,100\n",
        std::string("x,y\n0,0\n1,2\n2,4\n3,6\n"), std::string("x,y\n0,0\n1,0\n0,1\n0,0\n0,0\n1,1\n"),
        std::string("x\n1\n2\n3\n4\n5\n15\n")}) {
    EXPECT_EQ(table_in(data).rows, std::ranges::count(data, '\n') - 1) << data;
  }
}

TEST(Layout, RepeatedNamesAreNumbered) {
  EXPECT_EQ(dump(table_in("a,a,a.1,a\n1,2,3,4\n")), "a=1 a.2=2 a.1=3 a.3=4");
}

TEST(Layout, ARaggedRowIsAnErrorWithItsLine) {
  EXPECT_TRUE(has(fault_in("a,b,y\n1,2,3\n4,5\n7,8,9\n"), "t.csv:3: this row"));
  EXPECT_TRUE(has(fault_in("a,b,y\r\n1,\"x\r\ny\",3\r\n4,z,6,7\r\n7,z,9\r\n"), "t.csv:4: this row"));
  EXPECT_TRUE(has(fault_in("1,2\n4,5,6\n7,8,9\n"), "t.csv:1: this row"));
  EXPECT_TRUE(has(fault_in("a,y\n1,2,3\n4,5,6\n7,8,9\n"), "t.csv:1: this row"));
  EXPECT_TRUE(has(fault_in("a;b;y\n1,5;2;3\n4;5,5;6\n7;8"), "t.csv:4: this row"));
}

TEST(Layout, WhatIsNotATableIsRefused) {
  EXPECT_TRUE(has(fault_in(""), "is empty"));
  EXPECT_TRUE(has(fault_in("a,y\n"), "no rows"));
  EXPECT_TRUE(has(fault_in("a,y\n1,2\n\"3,4\n5,6\n"), "t.csv:3: a quote is not closed"));
  EXPECT_TRUE(has(fault_in("\1\2\3,y\n1,2\n"), "not text"));
  EXPECT_TRUE(has(fault_in("PK\3\4"), "cannot be unpacked"));
  EXPECT_TRUE(has(fault_in("\xEF\xBB\xBF"
                           "city,y\nTroms\u00f8,1\nK\xF6ln,2\n" +
                           lines("Troms\u00f8,3", 20, [](int) { return "Troms\u00f8,3"; })),
                  R"(t.csv:3: column "city" holds "K\xf6ln", which is not UTF-8)"));
}

TEST(Layout, LimitsAreStatedAndHeld) {
  EXPECT_TRUE(has(fault_in(std::string(max_columns, ',') + "1\n"), "more columns than the limit"));
  const std::string cell(csv::max_cell_bytes, 'x');
  EXPECT_EQ(table_in("a,y\nb,1\n" + cell + ",2\n").rows, 2);
  EXPECT_TRUE(has(fault_in("a,y\nb,1\n" + cell + "x,2\n"), "t.csv:3: a cell is longer than the limit"));
  EXPECT_TRUE(has(fault_in("a,y\nb,1\n\"" + cell + "xxx\",2\n"), "the limit for a cell"));
  const std::string labels = lines("a,y", max_labels + 1, [](int i) { return fmt::format("k{},1", i); });
  EXPECT_TRUE(has(fault_in(labels, {.categorical = {"a"}}), "more labels than the limit"));
}

TEST(Layout, ThreadsChangeNothing) {
  // Lines within quotes look like rows to a thread that starts there.
  constexpr std::array notes{"plain", "\"a\n1,b,2\n3,c\"", "\"say \"\"hi\"\"\"", "plain"};
  constexpr int rows = 120'000;
  const std::string text = lines("x,note,y", rows, [&](int i) {
    const int kind = i % 20'000 < 10'000 ? i % 2 : i % 9000 == 0 ? 2 : 3;
    return fmt::format("{}.25,{},{}{}", i, notes[kind], i % 7, i % 50'000 == 49'999 ? "\n" : "");
  });
  const Table serial = table_in(text, {.threads = 1});
  const Table parallel = table_in(text, {.threads = 2});
  EXPECT_EQ(serial.rows, rows);
  EXPECT_TRUE(dump(parallel) == dump(serial));
  EXPECT_EQ(parallel.warnings, serial.warnings);
  const std::string place = fmt::format("t.csv:{}:", std::ranges::count(text, '\n') + 1);
  EXPECT_TRUE(has(fault_in(text + "1,2\n" + text, {.threads = 2}), place));
}

TEST(Layout, ReadsAllOfCsvSpectrum) {
  SKIP_WITHOUT_PUBLIC_DATA();
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(public_data() / "csv-spectrum/csvs")) {
    SCOPED_TRACE(entry.path());
    const auto rows = nlohmann::json::parse(
        contents((public_data() / "csv-spectrum/json" / entry.path().stem()).concat(".json")));
    DataOptions options;
    for (const auto& [name, cell] : rows[0].items()) options.keep.push_back(name);
    options.categorical = options.keep;
    const Dataset data = read_csv(entry.path(), options);
    ASSERT_EQ(data.rows(), rows.size());
    for (std::size_t i = 0; i < options.keep.size(); ++i) {
      for (std::int64_t row = 0; row < data.rows(); ++row)
        EXPECT_EQ(data.kept(i, row), rows[row][options.keep[i]].get<std::string>());
    }
    ++files;
  }
  EXPECT_EQ(files, 11);
}

}  // namespace
}  // namespace hingefit::test
