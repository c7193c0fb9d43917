#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace hingefit::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

MatrixView column_of(const Array& array, std::int64_t column) {
  const auto view = [&](const auto* values) {
    return MatrixView::strided(values + (column == 0 ? 0 : column * array.stride(1)),
                               static_cast<std::int64_t>(array.shape(0)), 1, array.stride(0), 1);
  };
  if (array.dtype() == nb::dtype<float>()) return view(static_cast<const float*>(array.data()));
  if (array.dtype() == nb::dtype<double>()) return view(static_cast<const double*>(array.data()));
  throw nb::type_error("a column must hold float32 or float64");
}

}  // namespace

Columns::Columns(nb::handle given) {
  for (const nb::handle item : given) {
    auto [name, kind, array, labels] =
        nb::cast<std::tuple<std::string, std::string, Array, std::vector<std::string>>>(item);
    if (array.ndim() != 1 && array.ndim() != 2)
      throw nb::value_error("a column must have one or two dimensions");
    for (std::size_t i = 0; i < (array.ndim() == 1 ? 1 : array.shape(1)); ++i)
      views_.push_back({name, choice_named<ColumnKind>(kind).value(),
                        column_of(array, static_cast<std::int64_t>(i)), labels});
    arrays_.push_back(std::move(array));
  }
}

}  // namespace hingefit::python
