// A value means what its writer meant, and the same in a later file as in training.

#include "data/binding.hpp"
#include "data/tables.hpp"

namespace hingefit::test {
namespace {

// The first column of a file of these cells, each beside a target.
std::string column_of(const std::vector<std::string>& cells, const DataOptions& options = {}) {
  const std::string all = dump(table_in(
      lines("a,y", static_cast<int>(cells.size()), [&](int i) { return cells[i] + ",0.5"; }), options));
  return all.substr(2, all.find(" y=") - 2);
}

// The first input, as the model's network is told of it.
std::vector<double> inputs_for(const Schema& schema, const std::string& text,
                               const DataOptions& options = {}) {
  const Table table = table_in(text, options, &schema);
  const Binding binding(schema, table, false);
  std::vector<double> values(table.rows);
  for (std::int64_t row = 0; row < table.rows; ++row) values[row] = binding.inputs[0][row];
  return values;
}

TEST(Meanings, MoneyIsReadAsAccountantsWriteIt) {
  EXPECT_EQ(column_of({" $492.20 ", "\" $(1,400.80)\"", " $-   ", "($3)", "-$4"}), "492.2,-1400.8,0,-3,-4");
  EXPECT_EQ(column_of({"\" 2,492.20 \"", " -   ", "-", " - "}), "2492.2,0,_,0");
  EXPECT_EQ(column_of({"R$ 2.50", "R$ -3", "R$4"}), "2.5,-3,4");
  EXPECT_EQ(column_of({"CHF 1'200.50", "CHF 3"}), "1200.5,3");
  EXPECT_EQ(dump(table_in("a;y\n 1,50 \u20ac ;1\n -   \u20ac ;2\n")), "a=1.5,0 y=1,2");
  EXPECT_EQ(column_of({"Lab 1", "Lab 2", "Lab 1"}), "<Lab 1>,<Lab 2>,<Lab 1>");
}

TEST(Meanings, ThousandsAreReadOrRefusedButNeverTakenForFractions) {
  EXPECT_EQ(dump(table_in("a,y\n\"2,492\",\"$267,965\"\n\"2,781\",\"$75,922\"\n599,\"$1,000\"\n")),
            "a=2492,2781,599 y=267965,75922,1000");
  for (const char* text : {"a\ty\n2.492\t1\n2.781\t2\n599\t3\n", "a,y\n2.492,1\n2.781,2\n599,3\n"}) {
    EXPECT_TRUE(has(fault_in(text), "--decimal"));
    EXPECT_EQ(dump(table_in(text, {.decimal_mark = ','})), "a=2492,2781,599 y=1,2,3");
  }
  EXPECT_EQ(dump(table_in("a\ty\n2.492\t1\n2.781\t2\n")), "a=2.492,2.781 y=1,2");
}

TEST(Meanings, ALaterFilesMarkIsNotTakenOnTrust) {
  const Schema kilograms = schema_of("w,y\n1.5,1\n2.75,2\n1.1,3\n");
  EXPECT_TRUE(has(fault_in("w;b\n1,250;1\n", {}, &kilograms), "--decimal"));
  EXPECT_EQ(inputs_for(kilograms, "w;b\n1,250;1\n", {.decimal_mark = ','}), std::vector{1.25});
  EXPECT_EQ(inputs_for(kilograms, "w;b\n1.250;1\n"), std::vector{1.25});
  const Schema grams = schema_of("w,y\n1000.5,1\n2750,2\n");
  EXPECT_TRUE(has(fault_in("w;b\n1.250;1\n", {}, &grams), "--decimal"));
  EXPECT_EQ(inputs_for(grams, "w,b\n\"1,250\",1\n"), std::vector{1250.0});
  const Schema either = schema_of("w,y\n0.5,1\n2750,2\n");
  EXPECT_TRUE(has(fault_in("w;b\n1,250;1\n", {}, &either), "--decimal"));
}

TEST(Meanings, ALabelIsKnownHoweverItsValueIsWritten) {
  const Schema shops = schema_of("a,y\n1,1\n2,2\n03,3\n", {.categorical = {"a"}});
  EXPECT_EQ(inputs_for(shops, "a,b\n1.0,0\n002,0\n3,0\n4,0\nTrue,0\n"),
            (std::vector<double>{1, 2, 0, unknown_label, 1}));
  const Schema flags = schema_of("a,y\nTrue,1\nFalse,2\nTrue,3\n");
  EXPECT_EQ(inputs_for(flags, "a,b\n1,0\n0.0,0\nTRUE,0\n"), (std::vector<double>{1, 0, 1}));
  EXPECT_EQ(inputs_for(schema_of("a,y\n1,1\n0,2\n"), "a,b\nTrue,0\nfalse,0\n"), (std::vector<double>{1, 0}));
  const Schema versions = schema_of("a,y\n1.1,1\n1.10,2\n", {.categorical = {"a"}});
  EXPECT_EQ(inputs_for(versions, "a,b\n1.10,0\n1.100,0\n"), (std::vector<double>{1, unknown_label}));
}

TEST(Meanings, NaIsALabelAmongCodes) {
  EXPECT_EQ(column_of({"EU", "NA", "APAC", "", "EU"}), "<EU>,<NA>,<APAC>,_,<EU>");
  EXPECT_EQ(column_of({"EU", "NA", "EU"}, {.missing = {"NA"}}), "<EU>,_,<EU>");
  EXPECT_EQ(column_of({"YES", "NA", "NO"}), "<YES>,_,<NO>");
  EXPECT_EQ(inputs_for(schema_of("a,y\nEU,1\nNA,2\nEU,3\n"), "a,b\nNA,0\n"), std::vector{1.0});
}

TEST(Meanings, DatesAreReadInTheirLongAndShortForms) {
  const std::string first_of_may = column_of({"2023-05-01"});
  for (const char* cell :
       {"\"Monday, May 1, 2023\"", "Mon 1 May 2023", "\"May 1st, 2023\"", "May 2023", "May-23", "05/2023",
        "2023/05", "\"Mon, 01 May 2023 02:00:00 +0200\"", "1. May 2023"}) {
    EXPECT_EQ(column_of({cell}), first_of_may) << cell;
  }
}

TEST(Meanings, TwoDigitYearsLieInOneStretch) {
  EXPECT_EQ(column_of({"6/15/40", "6/15/68", "6/15/99", "6/15/05"}),
            column_of({"1940-06-15", "1968-06-15", "1999-06-15", "2005-06-15"}));
  EXPECT_EQ(column_of({"6/15/98", "6/15/24"}), column_of({"1998-06-15", "2024-06-15"}));
  const Schema births = schema_of("a,y\n1940-06-15,1\n1965-06-15,2\n");
  EXPECT_EQ(inputs_for(births, "a,b\n6/15/39,0\n"), inputs_for(births, "a,b\n1939-06-15,0\n"));
}

TEST(Meanings, TimesWithAndWithoutAZoneAreNotMixed) {
  const Schema local = schema_of("a,y\n2024-01-01 10:00,1\n2024-01-02 11:00,2\n");
  const Schema zoned = schema_of("a,y\n2024-01-01T10:00+01:00,1\n2024-01-02T11:00+01:00,2\n");
  const std::string bare = "a,b\n2024-01-01 10:00,0\n";
  const std::string in_utc = "a,b\n2024-01-01T09:00Z,0\n";
  EXPECT_TRUE(has(fault_in(in_utc, {}, &local), "--time-zone"));
  EXPECT_TRUE(has(fault_in(bare, {}, &zoned), "--time-zone"));
  EXPECT_TRUE(has(fault_in("a,y\n2024-01-01T10:00Z,1\n2024-01-01 11:00,2\n"), "--time-zone"));
  EXPECT_EQ(inputs_for(local, in_utc, {.time_zone = "+01:00"}), inputs_for(local, bare));
  EXPECT_EQ(inputs_for(zoned, bare, {.time_zone = "+01:00"}), inputs_for(zoned, in_utc));
  const Schema days = schema_of("a,y\n2024-01-01,1\n2024-01-02,2\n");
  EXPECT_EQ(inputs_for(days, "a,b\n2024-01-02T00:00+01:00,0\n"), inputs_for(days, "a,b\n2024-01-02,0\n"));
  EXPECT_TRUE(has(fault_in(bare, {.time_zone = "Berlin"}), "must be UTC"));
}

TEST(Meanings, RowCountersAreLeftOutAndQuantitiesAreNot) {
  const auto is_used = [](const std::string& name, int step) {
    const auto row = [&](int i) { return fmt::format("{},{}.5,{}", i * step % 40, i % 7, i % 5); };
    return table_in(lines(name + ",a,y", 40, row)).columns[0].role == ColumnRole::input;
  };
  for (const int step : {1, 17}) {
    for (const char* name : {"", "Unnamed: 0", "RowNumber", "patient_no", "Serial No.", "CustomerID"})
      EXPECT_FALSE(is_used(name, step)) << name;
    for (const char* name : {"dose", "x", "week_number", "atomic number", "humid"})
      EXPECT_TRUE(is_used(name, step)) << name;
  }
  EXPECT_FALSE(is_used("", 2)) << "two tables end to end";
  EXPECT_TRUE(is_used("room_no", 2));
}

TEST(Meanings, ColumnsThatMatchByPositionInTwoWaysGoByTheirValuesOrStop) {
  const Schema schema =
      schema_of(lines("", 30, [](int i) {
                  return fmt::format("{},0.{},0.{}5,{}.5", i + 1, i % 9, i % 7, 2 + (i % 3));
                }).substr(1));
  ASSERT_EQ(schema.inputs.size(), 2U);
  EXPECT_EQ(inputs_for(schema, "0.5,0.25,2.6\n"), std::vector{0.5});
  EXPECT_EQ(inputs_for(schema, "31,0.5,0.25\n"), std::vector{0.5});
  EXPECT_TRUE(has(fault_in("0.5,0.25,0.3\n", {}, &schema), "give it all 4"));
}

}  // namespace
}  // namespace hingefit::test
