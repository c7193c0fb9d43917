// Reads a table through Arrow's C stream interface.

#include <cmath>
#include <cstring>
#include <unordered_map>

#include "bindings.hpp"

namespace hingefit::python {
namespace {

// The layouts are fixed by the interface's specification.
struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t child_count;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t buffer_count;
  std::int64_t child_count;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

template <class Struct>
struct Released : Struct {
  Released() : Struct{} {}
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() {
    if (this->release != nullptr) this->release(this);
  }
};

template <class T>
T item(const void* buffer, std::int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + (index * sizeof(T)), sizeof(T));
  return value;
}

double bit(const void* buffer, std::int64_t index) {
  return (item<std::uint8_t>(buffer, index / 8) >> (index % 8)) & 1;
}

template <class T>
double number_at(const void* buffer, std::int64_t index) {
  return static_cast<double>(item<T>(buffer, index));
}

bool is_null(const ArrowArray& array, std::int64_t index) {
  return array.buffer_count == 0 || (array.buffers[0] != nullptr && bit(array.buffers[0], index) == 0);
}

template <class Offset>
std::string_view text_at(const ArrowArray& array, std::int64_t index) {
  const auto* bytes = static_cast<const char*>(array.buffers[2]);
  return {bytes + item<Offset>(array.buffers[1], index), bytes + item<Offset>(array.buffers[1], index + 1)};
}

// A view is a length and then 12 bytes: the text if it fits, and otherwise its start, buffer and offset.
std::string_view viewed_text(const ArrowArray& array, std::int64_t index) {
  const char* view = static_cast<const char*>(array.buffers[1]) + (16 * index);
  const auto length = item<std::uint32_t>(view, 0);
  if (length <= 12) return {view + 4, length};
  return {
      static_cast<const char*>(array.buffers[2 + item<std::int32_t>(view, 2)]) + item<std::int32_t>(view, 3),
      length};
}

struct Type {
  ColumnKind kind = ColumnKind::number;
  double (*read_number)(const void*, std::int64_t) = nullptr;
  double units = 1;  ///< In one, or in a second.
  std::string_view (*read_text)(const ArrowArray&, std::int64_t) = nullptr;
};

std::optional<Type> type_of(std::string_view format) {
  using enum ColumnKind;
  using std::int32_t;
  using std::int64_t;
  static const std::unordered_map<std::string_view, Type> simple{
      {"n", {text}},
      {"b", {number, bit}},
      {"f", {number, number_at<float>}},
      {"g", {number, number_at<double>}},
      {"c", {number, number_at<std::int8_t>}},
      {"C", {number, number_at<std::uint8_t>}},
      {"s", {number, number_at<std::int16_t>}},
      {"S", {number, number_at<std::uint16_t>}},
      {"i", {number, number_at<int32_t>}},
      {"I", {number, number_at<std::uint32_t>}},
      {"l", {number, number_at<int64_t>}},
      {"L", {number, number_at<std::uint64_t>}},
      {"u", {text, nullptr, 1, text_at<int32_t>}},
      {"U", {text, nullptr, 1, text_at<int64_t>}},
      {"vu", {text, nullptr, 1, viewed_text}},
      {"tdD", {date, number_at<int32_t>, 1.0 / 86'400}},
      {"tdm", {date, number_at<int64_t>, 1e3}},
      {"tts", {time, number_at<int32_t>}},
      {"ttm", {time, number_at<int32_t>, 1e3}}};
  if (const auto found = simple.find(format); found != simple.end()) return found->second;
  if (const std::size_t unit = format.size() > 2 ? std::string_view("smun").find(format[2]) : format.npos;
      unit != format.npos && format[0] == 't') {
    return Type{format[1] == 's'   ? date
                : format[1] == 't' ? time
                                   : number,
                number_at<int64_t>, std::pow(1e3, unit)};
  }
  // d:precision,scale and perhaps the bits.
  if (format.starts_with("d:") && (format.find(',') == format.rfind(',') || format.ends_with(",128")))
    return Type{number, number_at<__int128>,
                std::pow(10, std::stoi(std::string(format.substr(format.find(',') + 1))))};
  return std::nullopt;
}

class ColumnReader {
 public:
  explicit ColumnReader(const ArrowSchema& schema) : name_(schema.name != nullptr ? schema.name : "") {
    type_ = known_type(schema.dictionary != nullptr ? *schema.dictionary : schema);
    if (schema.dictionary == nullptr) return;
    index_type_ = known_type(schema);
    if (type_.kind == ColumnKind::text || type_.kind == ColumnKind::number) type_.kind = ColumnKind::category;
  }

  void append(const ArrowArray& array, std::int64_t first, std::int64_t count) {
    std::vector<double> entries(index_type_ ? array.dictionary->length : 0);
    for (std::int64_t i = 0; i < std::ssize(entries); ++i) entries[i] = value_at(*array.dictionary, i);
    for (std::int64_t row = first; row < first + count; ++row) {
      if (!index_type_ || is_null(array, array.offset + row)) {
        values_.push_back(value_at(array, row));
      } else {
        values_.push_back(entries.at(
            static_cast<std::size_t>(index_type_->read_number(array.buffers[1], array.offset + row))));
      }
    }
  }

  nb::tuple finish() {
    const std::size_t rows = values_.size();
    return nb::make_tuple(name_, name_of(type_.kind), to_array(std::move(values_), {rows}), labels_);
  }

 private:
  [[nodiscard]] Type known_type(const ArrowSchema& schema) const {
    if (const auto type = type_of(schema.format)) return *type;
    throw nb::type_error(("column \"" + printable(name_) + "\" has the Arrow type " + schema.format +
                          ", which is not numbers, text or dates; leave it out")
                             .c_str());
  }

  double value_at(const ArrowArray& array, std::int64_t row) {
    row += array.offset;
    if (is_null(array, row)) return NAN;
    if (type_.read_number != nullptr) return type_.read_number(array.buffers[1], row) / type_.units;
    if (type_.read_text == nullptr) return NAN;
    const auto [entry, is_new] =
        indices_.try_emplace(std::string(type_.read_text(array, row)), labels_.size());
    if (is_new) labels_.push_back(entry->first);
    return static_cast<double>(entry->second);
  }

  std::string name_;
  Type type_;
  std::optional<Type> index_type_;
  std::vector<double> values_;
  std::vector<std::string> labels_;
  std::unordered_map<std::string, std::size_t> indices_;
};

}  // namespace

nb::list read_arrow(const nb::capsule& stream) {
  auto* source = static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(stream.ptr(), "arrow_array_stream"));
  if (source == nullptr) throw nb::python_error();
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* message = source->get_last_error(source);
    throw InputError(std::string("the table cannot be read: ") +
                     (message != nullptr ? printable(message) : "no reason was given"));
  };
  Released<ArrowSchema> schema;
  check(source->get_schema(source, &schema));
  const bool is_table = std::string_view(schema.format) == "+s";
  std::vector<ColumnReader> readers;
  const std::int64_t count = is_table ? schema.child_count : 1;
  readers.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) readers.emplace_back(is_table ? *schema.children[i] : schema);
  for (;;) {
    Released<ArrowArray> batch;
    check(source->get_next(source, &batch));
    if (batch.release == nullptr) break;
    for (std::size_t i = 0; i < readers.size(); ++i)
      readers[i].append(is_table ? *batch.children[i] : batch, is_table ? batch.offset : 0, batch.length);
  }
  nb::list columns;
  for (ColumnReader& reader : readers) columns.append(reader.finish());
  return columns;
}

}  // namespace hingefit::python
