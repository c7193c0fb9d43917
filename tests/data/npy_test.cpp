#include "data/npy.hpp"

#include <algorithm>

#include "data/tables.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::test {
namespace {

template <class T>
std::string npy(std::string_view type, std::string_view shape, const std::vector<T>& values,
                bool fortran = false) {
  const std::string header =
      fmt::format("{:117}\n", fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", type,
                                          fortran ? "True" : "False", shape));
  std::string bytes = std::string("\x93NUMPY\1\0\x76\0", 10) + header;
  for (const T& value : values) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    if (type[0] == '>') std::reverse(bytes.end() - sizeof(T), bytes.end());
  }
  return bytes;
}

std::string fault_in(const std::string& bytes) {
  return message_of<InputError>([&] { table_in(bytes); });
}

template <class T>
void expect_every_layout(std::string_view code) {
  for (const char order : {'<', '>'}) {
    const std::string type = fmt::format("{}{}", order, code);
    const char* expected = "column_1=1,3,5 column_2=2,4,100";
    EXPECT_EQ(dump(table_in(npy<T>(type, "(3, 2)", {1, 2, 3, 4, 5, 100}))), expected) << type;
    EXPECT_EQ(dump(table_in(npy<T>(type, "(3, 2)", {1, 3, 5, 2, 4, 100}, true))), expected) << type;
  }
}

TEST(Npy, ReadsEveryTypeInEitherByteOrderAndLayout) {
  expect_every_layout<float>("f4");
  expect_every_layout<double>("f8");
  expect_every_layout<std::int8_t>("i1");
  expect_every_layout<std::int16_t>("i2");
  expect_every_layout<std::int32_t>("i4");
  expect_every_layout<std::int64_t>("i8");
  expect_every_layout<std::uint8_t>("u1");
  expect_every_layout<std::uint16_t>("u2");
  expect_every_layout<std::uint32_t>("u4");
  expect_every_layout<std::uint64_t>("u8");
  EXPECT_EQ(dump(table_in(npy<std::uint8_t>("|b1", "(2,)", {1, 0}))), "column_1=1,0");
  EXPECT_EQ(dump(table_in(npy<std::uint16_t>("<f2", "(5,)", {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x7E00}))),
            "column_1=1,-2.5,65504,5.9604645e-08,_");
}

TEST(Npy, LargeIntegersKeepTheirDigits) {
  EXPECT_EQ(dump(table_in(npy<std::int64_t>("<i8", "(2,)", {-1, 1'700'000'000'001}))),
            "column_1=-1,1700000000001");
}

TEST(Npy, PlainFloatsAreMappedNotCopied) {
  const Scratch scratch;
  const auto file = InputFile::open(scratch.write("a.npy", npy<float>("<f4", "(1, 2)", {1, 2})));
  EXPECT_EQ(parse_npy(file).matrix.data, file->bytes().data() + 128);
}

TEST(Npy, TargetsMayComeFromASecondFile) {
  const Scratch scratch;
  const DataOptions options{.target_file = scratch.write("y.npy", npy<std::int32_t>("<i4", "(2,)", {7, 8}))};
  EXPECT_EQ(dump(table_in(npy<float>("<f4", "(2, 1)", {1, 2}), options)), "column_1=1,2 y=7,8");
  EXPECT_EQ(table_in("a,b\n1,2\n3,4\n", options).with_role(ColumnRole::target), std::vector{2});
  EXPECT_TRUE(has(message_of<InputError>([&] { table_in("a,b\n1,2\n", options); }),
                  "1 row of inputs, but 2 of targets"));
}

TEST(Npy, WhatCannotBeUsedIsRefusedByName) {
  EXPECT_TRUE(has(fault_in(npy<float>("<c8", "(1,)", {1, 2})), "<c8"));
  EXPECT_TRUE(has(fault_in(npy<float>("|O", "(1,)", {1, 2})), "|O"));
  EXPECT_TRUE(has(fault_in(npy<float>("<f4", "(1, 1, 2)", {1, 2})), "3 dimensions"));
  EXPECT_TRUE(has(fault_in(npy<float>("<f4", "(2, 2)", {1, 2, 3})), "cut short"));
  EXPECT_TRUE(has(fault_in(npy<float>("<f4", "(4611686018427387904, 4)", {})), "cut short"));
  EXPECT_TRUE(has(fault_in(npy<float>("<f4", "(0, 1000000000000)", {})), "the limit"));
  EXPECT_TRUE(has(fault_in(npy<float>("<f4", "(-1, 2)", {})), "shape"));
  EXPECT_TRUE(has(fault_in(std::string("\x93NUMPY\2\0\xFF\xFF\xFF\x7F", 12)), "the limit"));
}

}  // namespace
}  // namespace hingefit::test
