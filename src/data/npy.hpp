#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "hingefit/matrix_view.hpp"
#include "support/input_file.hpp"

namespace hingefit {

struct NpyArray {
  MatrixView matrix{};                    ///< An array of one dimension is a column.
  std::shared_ptr<const void> storage{};  ///< The file itself, unless its values had to be converted.
  std::string type{};                     ///< Such as "float32".
  bool is_mapped = false;
};

bool is_npy(std::string_view bytes);
/// Throws InputError.
NpyArray parse_npy(const std::shared_ptr<const InputFile>& file);
/// What goes before a row-major matrix of float32.
std::string npy_header(std::int64_t rows, std::int64_t columns);

}  // namespace hingefit
