// Which lines are rows: for training, and for a model, which gives each row a prediction.

#include "data/tables.hpp"

namespace hingefit::test {
namespace {

TEST(Rows, AModelGetsEveryRowEvenOfGapsOrSums) {
  const Schema schema = schema_of("a,b,y\n1,2,3\n4,5,7\n");
  EXPECT_EQ(dump(table_in("a,b\n,\n1,1\n\n,\n5,5\n,\n,\n\n", {}, &schema)), "a=_,1,_,5,_,_ b=_,1,_,5,_,_");
  EXPECT_EQ(dump(table_in(",\n1,1\n", {}, &schema)), "column_1=_,1 column_2=_,1");
  EXPECT_EQ(dump(table_in("a,b\n1,0\n0,1\n1,0\n0,1\n1,1\n3,3\n", {}, &schema)),
            "a=1,0,1,0,1,3 b=0,1,0,1,1,3");
  EXPECT_EQ(dump(table_in("a,b\n-,-\n1,1\n2,2\n", {}, &schema)), "a=_,1,2 b=_,1,2");
  EXPECT_EQ(dump(table_in("a,b,y\n1,2,3\n4,5,7\nTotal,7,10\n", {}, &schema)), "a=1,4,_ b=2,5,7 y=3,7,_");
  const Schema one_input = schema_of("a,y\n1,2\n4,5\n");
  EXPECT_EQ(dump(table_in("a\n1\n\n2\n\n", {}, &one_input)), "a=1,_,2");

  constexpr int many = 400'000;
  const std::string large = lines("a,b", many, [](int i) { return i % 1000 == 999 ? "," : "1.25,2.5"; });
  EXPECT_EQ(table_in(large, {.threads = 2}, &schema).rows, many);
}

TEST(Rows, SubtotalsAndAveragesAreNotTrainedOn) {
  const std::string clean = "k,a,y\nN,1,10\nN,3,30\nS,5,70\nS,9,20\n";
  for (const char* text :
       {"k,a,y\nN,1,10\nN,3,30\nN Total,4,40\nS,5,70\nS,9,20\nS Total,14,90\nGrand Total,18,130\n",
        "k,a,y\nN,1,10\nN,3,30\nSubtotal,4,40\nS,5,70\nS,9,20\nSubtotal,14,90\n",
        "k,a,y\nN,1,10\nN,3,30\nN Average,2,20\nS,5,70\nS,9,20\nS Average,7,45\n",
        "k,a,y\nN,1,10\nN,3,30\nS,5,70\nS,9,20\nTotal,18,130\nAverage,4.5,32.5\nMax,9,70\n"}) {
    const Table table = table_in(text);
    EXPECT_EQ(dump(table), dump(table_in(clean))) << text;
    EXPECT_TRUE(has(warnings_of(table), "totals"));
  }
  EXPECT_EQ(table_in("k,a,y\nGood,1,10\nPoor,3,30\nAverage,2,20\nAverage,9,1\nGood,2,2\nAverage,8,8\n").rows,
            6);
  EXPECT_EQ(table_in("k,a,y\nAnn,1,10\nAnn,3,30\nMax,3,30\n").rows, 3);
}

TEST(Rows, NotesBelowTheTableAreSkippedButARowThatIsCutShortIsNot) {
  for (const char* notes : {"\nSource: land registry\n", "Source: registry,,\n",
                            "\nPrepared by us, 2024\nAll in euros\n", ",,\n* estimated,,\n"}) {
    const Table table = table_in(std::string("a,b,y\n1,2,3\n4,5,6\n7,8,9\n") + notes);
    EXPECT_EQ(dump(table), "a=1,4,7 b=2,5,8 y=3,6,9") << notes;
    EXPECT_TRUE(has(warnings_of(table), "notes"));
  }
  EXPECT_TRUE(has(fault_in("a,b,y\nx,2,3\nz,5,6\nx,8,9\nNew York,5"), "t.csv:5"));
}

TEST(Rows, StrayDelimitersAreNoColumn) {
  const Table table = table_in("a;level;;,,,\n-0,98;0,44;;\n0,5;0,33;;,\n1,5;2,5;;,,\n");
  EXPECT_EQ(dump(table), "a=-0.98,0.5,1.5 level=0.44,0.33,2.5");
  EXPECT_EQ(table.columns[1].role, ColumnRole::target);
}

TEST(Rows, NumbersThatMayBeAHeaderStopTheReading) {
  const auto fractions = [](int i) { return fmt::format("0.{},0.{}5,0.{}1", i % 9, i % 7, i % 8); };
  for (const char* header : {"10,20,50", "1,2,3", "400,200,100"})
    EXPECT_TRUE(has(fault_in(lines(header, 20, fractions)), "--header")) << header;
  EXPECT_EQ(table_in(lines("0,0,0", 20, fractions)).rows, 21);
}

}  // namespace
}  // namespace hingefit::test
