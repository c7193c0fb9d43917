#include "data/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <vector>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 1 << 16;

struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    const double infinite_or_nan = fraction == 0 ? INFINITY : NAN;
    const double size = exponent == 31
                            ? infinite_or_nan
                            : std::ldexp(exponent == 0 ? 2 * fraction : fraction + 1024, exponent - 25);
    return (bits >> 15) != 0 ? -size : size;
  }
};

template <class T>
double load(const char* source, bool swapped) {
  std::array<char, sizeof(T)> bytes;
  std::memcpy(bytes.data(), source, sizeof(T));
  if (swapped) std::ranges::reverse(bytes);
  return static_cast<double>(std::bit_cast<T>(bytes));
}

struct ValueType {
  std::string_view code;
  std::string_view name;
  std::size_t size;
  double (*load)(const char*, bool);
};

template <class T>
constexpr ValueType value_type(std::string_view code, std::string_view name) {
  return {code, name, sizeof(T), load<T>};
}

constexpr std::array value_types{
    value_type<Half>("f2", "float16"),         value_type<float>("f4", "float32"),
    value_type<double>("f8", "float64"),       value_type<std::uint8_t>("b1", "bool"),
    value_type<std::int8_t>("i1", "int8"),     value_type<std::int16_t>("i2", "int16"),
    value_type<std::int32_t>("i4", "int32"),   value_type<std::int64_t>("i8", "int64"),
    value_type<std::uint8_t>("u1", "uint8"),   value_type<std::uint16_t>("u2", "uint16"),
    value_type<std::uint32_t>("u4", "uint32"), value_type<std::uint64_t>("u8", "uint64")};

struct Header {
  const ValueType* type = nullptr;
  bool swapped = false;
  bool column_major = false;
  std::vector<std::int64_t> shape{};
  std::string_view data{};
};

[[noreturn]] void refuse(const InputFile& file, std::string_view why) {
  throw InputError(fmt::format("{}: {}", file.name(), why));
}

/// What follows a key of the header, which is a Python dictionary without its spaces.
std::string_view entry(const InputFile& file, std::string_view dictionary, std::string_view key) {
  const std::size_t start = dictionary.find(fmt::format("'{}':", key));
  if (start == dictionary.npos) refuse(file, fmt::format("the NPY header has no {}", key));
  return dictionary.substr(start + key.size() + 3);
}

std::vector<std::int64_t> parse_shape(const InputFile& file, std::string_view text) {
  std::vector<std::int64_t> shape;
  char before = '(';
  while (text.starts_with(before) && !text.substr(1).starts_with(')')) {
    const auto [end, error] =
        std::from_chars(text.data() + 1, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) refuse(file, "the NPY header's shape cannot be read");
    text.remove_prefix(end - text.data());
    if (text.starts_with('L')) text.remove_prefix(1);
    before = ',';
  }
  if (!text.starts_with(')') && !text.starts_with(before))
    refuse(file, "the NPY header's shape cannot be read");
  return shape;
}

Header parse_header(const InputFile& file) {
  std::string_view bytes = file.bytes();
  if (!is_npy(bytes) || bytes.size() < 12) refuse(file, "this is not an NPY file, as numpy.save writes");
  const int version = static_cast<unsigned char>(bytes[magic.size()]);
  if (version < 1 || version > 3) refuse(file, fmt::format("NPY version {} is not known", version));
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::size_t length = 0;
  std::memcpy(&length, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (length > max_header_bytes)
    refuse(file, fmt::format("the NPY header has {} bytes; the limit is {}", length, max_header_bytes));
  if (length > bytes.size()) refuse(file, "the file ends within its header");

  std::string dictionary(bytes.substr(0, length));
  std::erase(dictionary, ' ');
  std::ranges::replace(dictionary, '"', '\'');
  Header header{.shape = parse_shape(file, entry(file, dictionary, "shape")), .data = bytes.substr(length)};

  const std::string_view order = entry(file, dictionary, "fortran_order");
  header.column_major = order.starts_with("True");
  if (!header.column_major && !order.starts_with("False"))
    refuse(file, "the NPY header's order cannot be read");

  const std::string_view type = entry(file, dictionary, "descr");
  for (const ValueType& known : value_types) {
    for (const char byte_order : {'<', '>', '|', '='}) {
      if (!type.starts_with(fmt::format("'{}{}'", byte_order, known.code))) continue;
      header.type = &known;
      header.swapped = byte_order == '>';
    }
  }
  if (header.type == nullptr) {
    refuse(file, fmt::format("the array's type is {}; save plain floats, integers or booleans, as with "
                             "array.astype(\"float32\")",
                             type.starts_with('[') ? "a record" : quote(type.substr(0, type.find(',')))));
  }
  return header;
}

/// Gives nothing if T cannot hold every value exactly.
template <Real T>
std::shared_ptr<const void> converted(const Header& header, std::size_t count) {
  const auto values = std::make_shared<std::vector<T>>(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double value = header.type->load(header.data.data() + (i * header.type->size), header.swapped);
    (*values)[i] = static_cast<T>(value);
    if ((*values)[i] != value && !std::isnan(value)) return nullptr;
  }
  return {values, values->data()};
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(magic); }

NpyArray parse_npy(const std::shared_ptr<const InputFile>& file) {
  const Header header = parse_header(*file);
  if (header.shape.empty() || header.shape.size() > 2) {
    refuse(*file, fmt::format("the array has {} dimensions; save it with a row per example, as with "
                              "array.reshape(len(array), -1)",
                              header.shape.size()));
  }
  const std::int64_t rows = header.shape[0];
  const std::int64_t columns = header.shape.size() == 2 ? header.shape[1] : 1;
  std::size_t size = 0;
  if (__builtin_mul_overflow(rows, columns, &size) ||
      __builtin_mul_overflow(size, header.type->size, &size) || size != header.data.size()) {
    refuse(*file, fmt::format("the header promises {} by {} values of {}, but {} bytes follow it; the file "
                              "is cut short or damaged",
                              rows, columns, header.type->name, header.data.size()));
  }
  if (columns == 0) refuse(*file, "the array has no columns");

  NpyArray array{.matrix = {.doubles = header.type->code == "f8",
                            .rows = rows,
                            .columns = columns,
                            .row_stride = header.column_major ? 1 : columns,
                            .column_stride = header.column_major ? rows : 1},
                 .type = std::string(header.type->name)};
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(header.data.data()) % header.type->size == 0;
  if (size == 0 || ((array.matrix.doubles || header.type->code == "f4") && is_aligned && !header.swapped)) {
    array.storage = {file, header.data.data()};
    array.is_mapped = file->is_mapped();
  } else {
    if (!array.matrix.doubles) array.storage = converted<float>(header, rows * columns);
    array.matrix.doubles = !array.storage;
    if (array.matrix.doubles) array.storage = converted<double>(header, rows * columns);
  }
  array.matrix.data = array.storage.get();
  return array;
}

std::string npy_header(std::int64_t rows, std::int64_t columns) {
  constexpr int length = 118;  // So that the values start at byte 128.
  const std::string dictionary =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  return fmt::format("{}{:c}{:c}{:c}{:c}{:<{}}\n", magic, 1, 0, length, 0, dictionary, length - 1);
}

}  // namespace hingefit
