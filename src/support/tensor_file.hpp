#pragma once

// The safetensors container of model files and checkpoints, with a version and a checksum.

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hingefit/matrix_view.hpp"
#include "hingefit/output_file.hpp"
#include "support/input_file.hpp"

namespace hingefit {

/// Room for max_columns columns and max_text_bytes of text.
inline constexpr std::uint64_t max_tensor_header_bytes = std::uint64_t{1} << 30;

struct Tensor {
  bool doubles = false;  ///< Otherwise floats.
  std::vector<std::int64_t> shape{};
  std::string_view bytes{};

  template <Real T>
  static Tensor of(const std::vector<T>& values, std::vector<std::int64_t> shape) {
    return {std::same_as<T, double>,
            std::move(shape),
            {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
  }
};

struct TensorFormat {
  std::string_view name;  ///< Such as "hingefit model".
  int version;            ///< The one that is written, and the latest that can be read.
};

/// It views the tensors' bytes. Their names start with a small letter.
struct TensorFile {
  std::map<std::string, std::string> metadata{};
  std::map<std::string, Tensor> tensors{};
};

using ByteSink = std::function<void(std::string_view)>;

void write_tensor_file(const TensorFile& contents, const TensorFormat& format, const ByteSink& write);
/// Throws InputError if the file is damaged, of another format, or from a later release.
TensorFile read_tensor_file(const InputFile& file, const TensorFormat& format);

/// Sets the checksum in a file's bytes to suit the rest of them, so that tests can reach past it.
void reseal(std::string& bytes);

}  // namespace hingefit
