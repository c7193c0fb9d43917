#include "support/tensor_file.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "hingefit/errors.hpp"
#include "support/checksum.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

// Keys are sorted, so every header opens like this. The checksum covers all that follows its digits.
constexpr std::string_view opening = R"({"__metadata__":{"checksum":")";
constexpr std::size_t length_bytes = sizeof(std::uint64_t);
constexpr std::size_t digits_start = length_bytes + opening.size();
constexpr std::size_t digits_end = digits_start + Checksum::digits;

std::string checksum_of(std::string_view bytes) { return Checksum().add(bytes.substr(digits_end)).text(); }

/// Any fault throws an exception of the JSON library, or std::invalid_argument.
Tensor parse_tensor(const Json& entry, std::string_view data) {
  const auto& type = entry.at("dtype").get_ref<const std::string&>();
  const auto begin = entry.at("data_offsets").at(0).get_ref<const std::uint64_t&>();
  const auto end = entry.at("data_offsets").at(1).get_ref<const std::uint64_t&>();
  if ((type != "F32" && type != "F64") || begin > end || end > data.size())
    throw std::invalid_argument("a tensor's place");
  Tensor tensor{.doubles = type == "F64", .bytes = data.substr(begin, end - begin)};
  std::uint64_t bytes = tensor.doubles ? sizeof(double) : sizeof(float);
  bool overflows = false;
  for (const Json& size : entry.at("shape")) {
    overflows |= __builtin_mul_overflow(bytes, size.get_ref<const std::uint64_t&>(), &bytes);
    tensor.shape.push_back(size.get<std::int64_t>());
  }
  if (overflows || bytes != tensor.bytes.size()) throw std::invalid_argument("a tensor's shape");
  return tensor;
}

}  // namespace

void write_tensor_file(const TensorFile& contents, const TensorFormat& format, const ByteSink& write) {
  Json json;
  Json& metadata = json["__metadata__"] = contents.metadata;
  metadata["checksum"] = std::string(Checksum::digits, '0');
  metadata["format"] = format.name;
  metadata["version"] = std::to_string(format.version);
  std::size_t offset = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    json[name] = {{"dtype", tensor.doubles ? "F64" : "F32"},
                  {"shape", tensor.shape},
                  {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string header = std::string(length_bytes, '\0') + json.dump();
  header.append(-header.size() % sizeof(double), ' ');
  const std::uint64_t length = header.size() - length_bytes;
  if (length > max_tensor_header_bytes) {
    throw OutputError(
        fmt::format("the names and labels take {} bytes; the limit is {}", length, max_tensor_header_bytes));
  }
  std::memcpy(header.data(), &length, length_bytes);

  Checksum checksum;
  checksum.add(std::string_view(header).substr(digits_end));
  for (const auto& [name, tensor] : contents.tensors) checksum.add(tensor.bytes);
  write(header.replace(digits_start, Checksum::digits, checksum.text()));
  for (const auto& [name, tensor] : contents.tensors) write(tensor.bytes);
}

TensorFile read_tensor_file(const InputFile& file, const TensorFormat& format) {
  const std::string_view bytes = file.bytes();
  const auto fault = [&](std::string_view what) {
    return InputError(fmt::format("{} {}", file.name(), what));
  };
  if (bytes.size() < digits_end || !bytes.substr(length_bytes).starts_with(opening)) {
    throw fault(fmt::format("is not a {}, or its start is damaged", format.name));
  }
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), length_bytes);
  if (length > max_tensor_header_bytes) {
    throw fault(fmt::format("is damaged: it claims a header of {} bytes, and the limit is {}", length,
                            max_tensor_header_bytes));
  }
  if (length > bytes.size() - length_bytes ||
      bytes.substr(digits_start, Checksum::digits) != checksum_of(bytes)) {
    throw fault("is damaged or cut short: its checksum does not match");
  }

  TensorFile contents;
  try {
    const Json json = Json::parse(bytes.substr(length_bytes, length));
    const std::string_view data = bytes.substr(length_bytes + length);
    std::size_t total = 0;
    for (const auto& [name, entry] : json.items()) {
      if (name == "__metadata__") {
        entry.get_to(contents.metadata);
      } else {
        contents.tensors[name] = parse_tensor(entry, data);
        total += contents.tensors[name].bytes.size();
      }
    }
    // Tensors that shared their bytes could take far more memory than the file's size.
    if (total != data.size()) throw std::invalid_argument("the size of its tensors");
  } catch (const Json::exception&) {
    throw fault("is damaged: its header cannot be read");
  } catch (const std::invalid_argument& error) {
    throw fault(fmt::format("is damaged: {} is wrong", error.what()));
  }
  if (contents.metadata["format"] != format.name) {
    throw fault(fmt::format("is a {}, not a {}", quote(contents.metadata["format"]), format.name));
  }
  const double version = plain_number(contents.metadata["version"]).value_or(0);
  if (std::isnan(version) || version < 1 || version > format.version) {
    throw fault(fmt::format("has format version {}, and this release reads up to {}; use a later hingefit",
                            quote(contents.metadata["version"]), format.version));
  }
  return contents;
}

void reseal(std::string& bytes) {
  if (bytes.size() >= digits_end) bytes.replace(digits_start, Checksum::digits, checksum_of(bytes));
}

}  // namespace hingefit
