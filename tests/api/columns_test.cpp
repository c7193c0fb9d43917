#include <gtest/gtest.h>

#include "api/examples.hpp"

namespace hingefit::test {
namespace {

const std::vector<double> sizes{1, 2, NAN, 4, 5, 6};
const std::vector<double> prices{3, 5, 4, 9, 7, 12};

TEST(Columns, GiveTheModelThatTheirFileGives) {
  const std::vector<double> colours{1, 0, 1, 0, NAN, 0};
  const std::vector<ColumnView> columns{{.name = "size", .values = view_of(sizes, 1)},
                                        {.name = "colour",
                                         .kind = ColumnKind::category,
                                         .values = view_of(colours, 1),
                                         .labels = {"red", "blue"}},
                                        {.name = "price", .values = view_of(prices, 1)}};
  const Scratch scratch;
  const auto file =
      scratch.write("t.csv", "size,colour,price\n1,blue,3\n2,red,5\n,blue,4\n4,red,9\n5,,7\n6,red,12\n");
  const Model model = train(Dataset(columns), quick()).model;
  const Model expected = train(read_csv(file), quick()).model;
  EXPECT_EQ(model.predict(model.read(columns)).values, expected.predict(expected.read(file)).values);
  EXPECT_EQ(Model::from_bytes(model.bytes()).bytes(), bytes_of(model));
}

TEST(Columns, AreRefusedIfUnevenOrBeyondTheirLabels) {
  const std::vector<double> few{1, 2};
  const auto refusal = [](const ColumnView& first) {
    return message_of<InputError>(
        [&] { return Dataset(std::vector<ColumnView>{first, {.values = view_of(prices, 1)}}); });
  };
  EXPECT_TRUE(has(refusal({.values = view_of(few, 1)}), "the first has 2 rows"));
  EXPECT_TRUE(has(refusal({.kind = ColumnKind::category, .values = view_of(sizes, 1), .labels = {"a", "b"}}),
                  "label"));
}

}  // namespace
}  // namespace hingefit::test
