#include "data/csv/cells.hpp"
#include "data/csv/dates.hpp"
#include "data/tables.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::test {
namespace {

/// Enough rows that the reader plans from the first of them.
constexpr int many = 30'000;

TEST(Columns, MissingValuesHaveTheirUsualSpellings) {
  EXPECT_EQ(dump(table_in("a,y\n1,1\n,1\nNA,1\nn/a,1\nNaN,1\n?,1\nnull,1\nNone,1\n-,1\n#DIV/0!,1\n",
                          {.ignore = {"y"}})),
            "a=1,_,_,_,_,_,_,_,_,_");
  EXPECT_EQ(dump(table_in("a,y\nNone,Na\nNA,K\nsome,Na\n")), "a=<None>,_,<some> y=<Na>,<K>,<Na>");
}

TEST(Columns, OwnSpellingsOfMissingMatchByValue) {
  EXPECT_EQ(
      dump(table_in("a;b;y\n-200,0;x;1\n-200;gone;2\n1,5;z;3\ngone;x;4\n", {.missing = {"-200", "gone"}})),
      "a=_,_,1.5,_ b=<x>,_,<z>,<x> y=1,2,3,4");
}

TEST(Columns, OneTypoIsAnErrorWithItsLine) {
  EXPECT_TRUE(has(fault_in("a,y\n1,1\n2,2\n3O.5,3\n4,4\n"),
                  R"(t.csv:4: column "a" holds "3O.5", which is not a number)"));
  EXPECT_TRUE(has(fault_in("a,y\n1,1\n2,2\n12a,3\n"), "t.csv:4:"));
  EXPECT_TRUE(has(fault_in("a,y\n1,1\n2,2\ninf,3\n"), "--missing inf"));
  EXPECT_TRUE(has(fault_in("a,y\n1,1\n2,2\n1e999,3\n"), "t.csv:4:"));
  EXPECT_TRUE(has(fault_in("a,y\n1.5,1\n2.5,2\n\"3,5\",3\n"), "t.csv:4:"));
  EXPECT_TRUE(
      has(fault_in(lines("a,y", 20, [](int i) { return fmt::format("{} {},1", i, i == 9 ? "lb" : "kg"); })),
          "t.csv:11:"));
  EXPECT_TRUE(has(
      fault_in(lines("a,y", 100, [](int i) { return i % 3 == 0 ? fmt::format("{},1", i) : "unknown,1"; })),
      "--missing unknown"));
  const auto late_typo = [](int i) { return fmt::format("{}.5,{}", i, i == many - 7 ? "oops" : "1"); };
  EXPECT_TRUE(has(fault_in(lines("a,y", many, late_typo)), fmt::format("t.csv:{}:", many - 5)));
}

TEST(Columns, AmbiguousNumbersAreAskedAbout) {
  for (const char* text : {"a;y\n1.234;1\n56;2\n", "a;y\n1,234;1\n56;2\n", "a\ty\n1,234\t1\n56\t2\n",
                           "a,y\n\"1,234\",1\n56,2\n"}) {
    EXPECT_TRUE(has(fault_in(text), "t.csv:2: column \"a\"")) << text;
    EXPECT_TRUE(has(fault_in(text), "--decimal")) << text;
  }
  EXPECT_EQ(dump(table_in("a;y\n1.234;1\n56;2\n", {.decimal_mark = ','})), "a=1234,56 y=1,2");
  EXPECT_EQ(dump(table_in("a;y\n1.234;1\n56;2\n", {.decimal_mark = '.'})), "a=1.234,56 y=1,2");
  EXPECT_EQ(dump(table_in("a,y\n1.234,1\n56,2\n")), "a=1.234,56 y=1,2");
  EXPECT_TRUE(has(fault_in(lines("a\ty", many, [](int i) { return i == many - 1 ? "1,234\t1" : "1234\t1"; })),
                  "--decimal"));
}

TEST(Columns, LateRowsCountAsMuchAsTheFirst) {
  const Table codes =
      table_in(lines("a,y", many, [](int i) { return i < many / 2 ? "1000,1.5" : "other,2.5"; }));
  EXPECT_EQ(codes.columns[0].labels, (std::vector<std::string>{"1000", "other"}));
  const Table sparse =
      table_in(lines("a,b,y", many, [](int i) { return i < many - 1 ? ",rare,1.5" : "7,rare,2.5"; }));
  EXPECT_EQ(sparse.columns[0].cells[many - 1], 7);
  const Table remarks = table_in(
      lines("a,b,y", many, [](int i) { return fmt::format("1,remark {},1.5", i < many / 2 ? 0 : i); }));
  EXPECT_EQ(remarks.columns[1].role, ColumnRole::unused);
  const Table dates =
      table_in(lines("d,y", many, [](int i) { return i < many - 1 ? "01/02/1970,1" : "01/13/1970,1"; }));
  EXPECT_EQ(dates.columns[0].cells[0], 86'400);
  const Table commas =
      table_in(lines("a;y", many, [](int i) { return i < many - 1 ? "1.234;1" : "1.234;2,5"; }));
  EXPECT_EQ(commas.columns[0].cells[0], 1234);
  const Table huge =
      table_in(lines("a,y", 3 * many, [](int i) { return i < 3 * many - 1 ? "0.125,1" : "1e200,1"; }));
  EXPECT_EQ(huge.columns[0].cells[huge.rows - 1], 1e200);
}

TEST(Columns, OnlyThoseThatNeedDoublesGetThem) {
  const Table table = table_in(
      "near,far,year,huge,tiny\n0.1,1000000000.1,2020,1e200,1e-200\n0.7,1000000000.7,2021,3e200,3e-200\n");
  EXPECT_EQ(
      dump(table),
      "near=0.1,0.7 far=1000000000.1,1000000000.7 year=2020,2021 huge=1e+200,3e+200 tiny=1e-200,3e-200");
  EXPECT_FALSE(table.columns[0].cells.doubles);
  EXPECT_FALSE(table.columns[2].cells.doubles);
}

TEST(Columns, DatesAndTimesHaveManyForms) {
  constexpr double noon = 1'706'702'400;  // On 31 January 2024, by `date -u +%s`.
  const auto in_utc = [](const char* cell, DateOrder order) {
    const csv::Date date = csv::parse_date(cell, order).value_or(csv::Date());
    return date.seconds - date.zone.value_or(0);
  };
  for (const char* cell : {"2024-01-31", "2024/1/31", "31/01/2024", "31.01.24", "31 Jan 2024", "31-JAN-24",
                           "January 31, 2024"}) {
    EXPECT_EQ(in_utc(cell, DateOrder::day_first), noon - 43'200) << cell;
  }
  for (const char* cell : {"2024-01-31T12:00:00Z", "2024-01-31 12:00:00.000", "1/31/2024 12:00 PM",
                           "2024-01-31T17:30+05:30", "2024-01-31 07:00:00 -0500"}) {
    EXPECT_EQ(in_utc(cell, DateOrder::month_first), noon) << cell;
  }
  for (const char* cell :
       {"2023-02-29", "31/01/2024", "1.2.10", "12-34", "2024-01-31x", "1 2 2024", "May 24", "2024.01"}) {
    EXPECT_FALSE(csv::parse_date(cell, DateOrder::month_first)) << cell;
  }
  EXPECT_EQ(csv::parse_time("18:00:30"), 64'830);
  EXPECT_EQ(csv::parse_time("12:15 am"), 900);
}

TEST(Columns, TheOrderOfADateComesFromTheWholeColumn) {
  EXPECT_EQ(dump(table_in("d,y\n01/02/1970,1\n13/01/1970,2\n")), "d=2678400,1036800 y=1,2");
  EXPECT_EQ(dump(table_in("d,y\n01/02/1970,1\n01/13/1970,2\n")), "d=86400,1036800 y=1,2");
  const char* ambiguous = "d,y\n01/01/1970,1\n01/02/1970,2\n";
  EXPECT_TRUE(has(fault_in(ambiguous), "t.csv:3: column \"d\" holds \"01/02/1970\""));
  EXPECT_EQ(dump(table_in(ambiguous, {.date_order = DateOrder::month_first})), "d=0,86400 y=1,2");
  EXPECT_TRUE(has(fault_in("d,y\n13/01/1970,1\n14/01/1970,1\n01/13/1970,2\n"), "t.csv:4:"));
}

TEST(Columns, IdentifiersAndFreeTextAreLeftOutWithAWarning) {
  const std::string text = lines("counter,order_id,x,remark,shop_id,y", 40, [](int i) {
    return fmt::format("{0},{1},{0},remark number {0},{2},{0}", i, 9000 - (7 * i), i % 3);
  });
  const Table table = table_in(text);
  EXPECT_EQ(table.with_role(ColumnRole::input), (std::vector{2, 4}));
  for (const char* name : {"\"counter\"", "\"order_id\"", "\"remark\""})
    EXPECT_TRUE(has(warnings_of(table), name));
  EXPECT_EQ(
      table_in(text, {.categorical = {"remark"}, .numeric = {"1,2"}}).with_role(ColumnRole::input).size(), 5);
  EXPECT_TRUE(has(fault_in(text, {.targets = {"remark"}}), "free text"));
}

TEST(Columns, ACountThatIsAQuantityStays) {
  for (const char* header : {"x,z,y", "day,z,y"}) {
    EXPECT_EQ(table_in(lines(header, 40, [](int i) { return fmt::format("{},{},1", i, i % 3); }))
                  .with_role(ColumnRole::input)
                  .size(),
              2);
  }
  EXPECT_EQ(table_in(lines("id,y", 40, [](int i) { return fmt::format("{},1", i); }))
                .with_role(ColumnRole::input)
                .size(),
            1);
}

TEST(Columns, SpellingsOfOneWordAreOneLabel) {
  const char* text = "city,grade\nK\u00f6ln,a\nKo\u0308ln,A\nOSLO,Aaa\nOslo,AAA\nOslo,a\noslo.,a\n";
  const Table table = table_in(text);
  EXPECT_EQ(table.columns[0].labels, (std::vector<std::string>{"K\u00f6ln", "Oslo"}));
  EXPECT_EQ(table.columns[1].labels.size(), 4);
  EXPECT_TRUE(has(warnings_of(table), R"(read "OSLO" as "Oslo")"));
  EXPECT_EQ(table_in(text, {.categorical = {"city"}}).columns[0].labels.size(), 4);
}

TEST(Columns, OptionsChooseByNameOrNumber) {
  const char* text = "\"a, b\",B,3,y\n1,2,3,4\n";
  EXPECT_EQ(table_in(text, {.targets = {"a, b"}}).with_role(ColumnRole::target), std::vector{0});
  EXPECT_EQ(table_in(text, {.targets = {"b,4"}}).with_role(ColumnRole::target), (std::vector{1, 3}));
  EXPECT_EQ(table_in(text, {.ignore = {"y"}}).with_role(ColumnRole::target), std::vector{2});
  EXPECT_TRUE(has(fault_in(text, {.targets = {"z"}}), "--target names the column \"z\""));
  EXPECT_TRUE(has(fault_in(text, {.targets = {"y"}, .ignore = {"4"}}), "both name"));
}

TEST(Columns, AFileForAModelIsReadAsInTraining) {
  const Schema schema =
      schema_of("d;n;code;y\n13/01/1970;1,5;x;1\n14/01/1970;-9;7;2\n15/01/1970;2;z;3\n", {.missing = {"-9"}});
  EXPECT_EQ(dump(table_in("code;N;d;other\n7;1,234;01/02/1970;?!\n7;-9;01/01/1970;\n", {}, &schema)),
            "code=<7>,<7> N=1.234,_ d=2678400,0");
  EXPECT_EQ(dump(table_in("01/02/1970,1.234,7\n", {}, &schema)),
            "column_1=2678400 column_2=1.234 column_3=<7>");
  EXPECT_TRUE(has(fault_in("d,n,code\n01/13/1970,1,x\n", {}, &schema), "is not a day-first date"));
  EXPECT_TRUE(has(fault_in("d,n,y\n13/01/1970,1,2\n", {}, &schema), "has no column \"code\""));
  EXPECT_TRUE(has(fault_in("d,n,code\n13/01/1970,12%,x\n", {}, &schema), "t.csv:2:"));
}

TEST(Columns, AModelsOneInputMayHoldCommas) {
  const Schema schema = schema_of("x;y\n1,5;1\n2,5;2\n");
  EXPECT_EQ(dump(table_in("x\n3,5\n\"\"\n4,25\n", {}, &schema)), "x=3.5,_,4.25");
}

}  // namespace
}  // namespace hingefit::test
