#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <hingefit/hingefit.hpp>

namespace hingefit::python {

namespace nb = nanobind;

/// Python's list of (name, kind, values, labels), where `values` may be a matrix of several columns. It keeps
/// the arrays alive.
class Columns {
 public:
  explicit Columns(nb::handle given);

  [[nodiscard]] Dataset read(const Model& model, const DataOptions& options = {}) const {
    return model.read(views_, options);
  }
  [[nodiscard]] const std::vector<ColumnView>& views() const { return views_; }

 private:
  std::vector<nb::ndarray<nb::ro, nb::device::cpu>> arrays_;
  std::vector<ColumnView> views_;
};

/// The columns of a capsule that holds an ArrowArrayStream, in that form.
nb::list read_arrow(const nb::capsule& stream);

// From keyword arguments. None leaves an option unset, and a name that is none of theirs is a TypeError.
TrainOptions train_options(const nb::dict& given);
/// It passes over those that are only for a whole training.
TrainerOptions trainer_options(const nb::dict& given);
DataOptions data_options(const nb::dict& given);
NetworkOptions network_options(const nb::dict& given);
Compute compute_options(const nb::dict& given);

/// Issues the library's warnings as Python's. The GIL must be held.
void warn(const std::vector<std::string>& messages);

/// A NumPy array that takes over the values.
template <class T>
nb::object to_array(std::vector<T> values, std::initializer_list<std::size_t> shape) {
  auto kept = std::make_unique<std::vector<T>>(std::move(values));
  T* data = kept->data();
  const nb::capsule owner(kept.release(),
                          [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  return nb::ndarray<nb::numpy, T>(data, shape, owner).cast();
}

/// With what predicts a few rows quickly, which is made when it is first wanted.
struct BoundModel {
  Model model;
  std::optional<Predictor> predictor{};
};

void bind_model(nb::module_& module);
void bind_network(nb::module_& module);
void bind_training(nb::module_& module);

}  // namespace hingefit::python
