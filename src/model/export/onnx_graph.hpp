#pragma once

// Writes the few messages of onnx.proto that a model needs.

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace hingefit::onnx {

enum class Type : std::int32_t { float32 = 1, int64 = 7, string = 8, boolean = 9, float64 = 11 };

/// A tensor's name in the graph.
using Value = std::string;
using Shape = std::vector<std::int64_t>;

struct Attribute {
  enum class Kind : std::int32_t { real = 1, integer = 2, integers = 7 };
  const char* name;
  std::int64_t integer = 0;  ///< Also the one entry of a list.
  Kind kind = Kind::integer;
  float real = 0;
};

class Graph {
 public:
  /// Bitwise operators came with operator set 18. Older runtimes can read set 13.
  explicit Graph(bool has_bitwise_operators) : operator_set_(has_bitwise_operators ? 18 : 13) {}

  Value node(const char* operation, const std::vector<Value>& inputs,
             const std::vector<Attribute>& attributes = {}, const Value& name = {}, int unused_outputs = 0) {
    Value output = name.empty() ? fresh_name() : name;
    protozero::pbf_writer node(graph_, GraphField::node);
    for (const Value& input : inputs) node.add_string(NodeField::input, input);
    node.add_string(NodeField::output, output);
    for (int i = 0; i < unused_outputs; ++i) node.add_string(NodeField::output, fresh_name());
    node.add_string(NodeField::op_type, operation);
    for (const Attribute& attribute : attributes) {
      protozero::pbf_writer message(node, NodeField::attribute);
      message.add_string(AttributeField::name, attribute.name);
      if (attribute.kind == Attribute::Kind::real) {
        message.add_float(AttributeField::f, attribute.real);
      } else {
        message.add_int64(
            attribute.kind == Attribute::Kind::integer ? AttributeField::i : AttributeField::ints,
            attribute.integer);
      }
      message.add_enum(AttributeField::type, static_cast<std::int32_t>(attribute.kind));
    }
    return output;
  }

  Value reduce(const char* operation, const Value& value, std::int64_t axis, bool keeps_axis,
               const Value& name = {}) {
    const Attribute keeps{"keepdims", keeps_axis ? 1 : 0};
    if (operator_set_ >= 18 || std::string_view(operation) == "ReduceSum")
      return node(operation, {value, constant<std::int64_t>({axis})}, {keeps}, name);
    return node(operation, {value}, {{"axes", axis, Attribute::Kind::integers}, keeps}, name);
  }

  Value columns(const Value& matrix, const std::vector<std::int64_t>& chosen) {
    return node("Gather", {matrix, constant(chosen)}, {{"axis", 1}});
  }

  /// Rising along the last axis, which has this length.
  Value sorted(const Value& value, std::int64_t length) {
    return node("TopK", {value, constant<std::int64_t>({length})}, {{"largest", 0}}, {}, 1);
  }

  static Attribute real(const char* name, float value) {
    return {.name = name, .kind = Attribute::Kind::real, .real = value};
  }

  Value cast(const Value& value, Type type, const Value& name = {}) {
    return node("Cast", {value}, {{"to", static_cast<std::int64_t>(type)}}, name);
  }

  template <class T>
  Value constant(const std::vector<T>& values, const Shape& shape) {
    Value name = fresh_name();
    protozero::pbf_writer tensor(graph_, GraphField::initializer);
    for (const std::int64_t size : shape) tensor.add_int64(TensorField::dims, size);
    tensor.add_enum(TensorField::data_type, static_cast<std::int32_t>(type_of<T>()));
    tensor.add_string(TensorField::name, name);
    if constexpr (std::is_same_v<T, std::string>) {
      for (const std::string& text : values) tensor.add_bytes(TensorField::string_data, text);
    } else {
      tensor.add_bytes(TensorField::raw_data, reinterpret_cast<const char*>(values.data()),
                       values.size() * sizeof(T));
    }
    return name;
  }
  template <class T>
  Value constant(const std::vector<T>& values) {
    return constant(values, {std::ssize(values)});
  }
  template <class T>
  Value scalar(T value) {
    return constant(std::vector<T>{value}, {});
  }

  /// Each has any number of rows, and then the sizes in `shape`.
  void input(const Value& name, Type type, const Shape& shape) {
    declare(GraphField::input, name, type, shape);
  }
  void output(const Value& name, Type type, const Shape& shape) {
    declare(GraphField::output, name, type, shape);
  }

  /// A whole file.
  std::string model(std::span<const std::pair<std::string, std::string>> metadata) {
    graph_.add_string(GraphField::name, "hingefit");
    std::string file;
    protozero::pbf_writer model(file);
    model.add_int64(ModelField::ir_version, operator_set_ >= 18 ? 8 : 7);
    model.add_string(ModelField::producer_name, "hingefit");
    model.add_message(ModelField::graph, bytes_);
    protozero::pbf_writer(model, ModelField::opset_import)
        .add_int64(OperatorSetField::version, operator_set_);
    for (const auto& [key, value] : metadata) {
      protozero::pbf_writer entry(model, ModelField::metadata_props);
      entry.add_string(EntryField::key, key);
      entry.add_string(EntryField::value, value);
    }
    return file;
  }

 private:
  // clang-format off
  struct ModelField { static constexpr int ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, metadata_props = 14; };
  struct OperatorSetField { static constexpr int version = 2; };
  struct EntryField { static constexpr int key = 1, value = 2; };
  struct GraphField { static constexpr int node = 1, name = 2, initializer = 5, input = 11, output = 12; };
  struct NodeField { static constexpr int input = 1, output = 2, op_type = 4, attribute = 5; };
  struct AttributeField { static constexpr int name = 1, f = 2, i = 3, ints = 8, type = 20; };
  struct TensorField { static constexpr int dims = 1, data_type = 2, string_data = 6, name = 8, raw_data = 9; };
  struct ValueInfoField { static constexpr int name = 1, type = 2; };
  struct TypeField { static constexpr int tensor_type = 1; };
  struct TensorTypeField { static constexpr int elem_type = 1, shape = 2; };
  struct ShapeField { static constexpr int dim = 1; };
  struct DimensionField { static constexpr int dim_value = 1, dim_param = 2; };
  // clang-format on

  template <class T>
  static constexpr Type type_of() {
    if (std::is_same_v<T, std::string>) return Type::string;
    if (std::is_same_v<T, std::int64_t>) return Type::int64;
    return std::is_same_v<T, float> ? Type::float32 : Type::float64;
  }

  Value fresh_name() { return std::to_string(names_++).insert(0, 1, 'v'); }

  void declare(protozero::pbf_tag_type field, const Value& name, Type type, const Shape& shape) {
    protozero::pbf_writer info(graph_, field);
    info.add_string(ValueInfoField::name, name);
    protozero::pbf_writer any_type(info, ValueInfoField::type);
    protozero::pbf_writer tensor(any_type, TypeField::tensor_type);
    tensor.add_enum(TensorTypeField::elem_type, static_cast<std::int32_t>(type));
    protozero::pbf_writer sizes(tensor, TensorTypeField::shape);
    protozero::pbf_writer(sizes, ShapeField::dim).add_string(DimensionField::dim_param, "rows");
    for (const std::int64_t size : shape)
      protozero::pbf_writer(sizes, ShapeField::dim).add_int64(DimensionField::dim_value, size);
  }

  int operator_set_;
  std::string bytes_;
  protozero::pbf_writer graph_{bytes_};
  std::int64_t names_ = 0;
};

}  // namespace hingefit::onnx
