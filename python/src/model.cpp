#include <algorithm>
#include <array>

#include "bindings.hpp"

namespace hingefit::python {
namespace {

// The buffer protocol is several times quicker than an ndarray, which one row would notice.
class Buffer {
 public:
  Buffer(nb::handle object, int flags) : is_held_(PyObject_GetBuffer(object.ptr(), &view_, flags) == 0) {
    if (!is_held_) PyErr_Clear();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (is_held_) PyBuffer_Release(&view_);
  }

  explicit operator bool() const { return is_held_; }
  const Py_buffer* operator->() const { return &view_; }
  template <class T>
  [[nodiscard]] std::span<T> values() const {
    return {static_cast<T*>(view_.buf), view_.len / sizeof(T)};
  }

 private:
  Py_buffer view_{};
  bool is_held_;
};

// None unless `given` is a few packed rows of floats, one for each input. `empty` is NumPy's.
nb::object predict_few(BoundModel& self, nb::handle given, nb::handle empty) {
  constexpr int most_rows = 16;
  constexpr std::size_t most_floats = 1024;
  const Buffer rows(given, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT);
  if (!rows || rows->ndim != 2 || rows->shape[0] < 1 || rows->shape[0] > most_rows) return nb::none();
  const Predictor& predictor = self.predictor ? *self.predictor : self.predictor.emplace(self.model);
  if (rows->shape[1] != predictor.inputs()) return nb::none();
  std::array<double, most_floats> widened;
  std::span<const double> inputs = rows.values<const double>();
  if (const std::string_view format = rows->format;
      format == "f" && rows.values<float>().size() <= most_floats) {
    inputs = {widened.begin(), std::ranges::copy(rows.values<float>(), widened.begin()).out};
  } else if (format != "d") {
    return nb::none();
  }
  nb::object results = predictor.outputs() == 1 ? empty(rows->shape[0])
                                                : empty(nb::make_tuple(rows->shape[0], predictor.outputs()));
  predictor.predict(inputs, Buffer(results, PyBUF_WRITABLE).values<double>());
  return results;
}

// Calls use(data, options) without the GIL, and then issues its warnings.
auto with_rows(const Model& model, nb::handle table, const nb::dict& compute, std::optional<double> interval,
               const auto& use) {
  const Columns columns(table);
  std::vector<std::string> warnings;
  const PredictOptions options{compute_options(compute), interval,
                               [&](std::string_view text) { warnings.emplace_back(text); }};
  auto result = [&] {
    const nb::gil_scoped_release released;
    return use(columns.read(model), options);
  }();
  warn(warnings);
  return result;
}

nb::tuple predict(const BoundModel& self, nb::handle table, const nb::dict& compute,
                  std::optional<double> interval) {
  Predictions all = with_rows(
      self.model, table, compute, interval,
      [&](const Dataset& data, const PredictOptions& options) { return self.model.predict(data, options); });
  const auto shaped = [&](std::vector<double>& values) {
    const auto columns = static_cast<std::size_t>(all.columns);
    const std::size_t rows = values.size() / columns;
    return to_array(std::move(values), {rows, columns});
  };
  return nb::make_tuple(shaped(all.values), shaped(all.lower), shaped(all.upper));
}

nb::object jacobian(const BoundModel& self, nb::handle table, const nb::dict& compute) {
  std::size_t rows = 0;
  std::vector<double> values =
      with_rows(self.model, table, compute, {}, [&](const Dataset& data, const PredictOptions& options) {
        rows = data.rows();
        return self.model.jacobian(data, options.compute);
      });
  return to_array(std::move(values), {rows, self.model.output_names().size(), self.model.inputs().size()});
}

nb::list describe(const std::vector<ColumnInfo>& columns) {
  nb::list list;
  for (const ColumnInfo& column : columns)
    list.append(nb::make_tuple(column.name, name_of(column.kind), column.labels));
  return list;
}

nb::bytes as_bytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<BoundModel>(module, "Model")
      .def("__init__",
           [](BoundModel* self, const nb::bytes& bytes) {
             new (self) BoundModel{Model::from_bytes({bytes.c_str(), bytes.size()})};
           })
      .def_static("load", [](const std::filesystem::path& path) { return BoundModel{Model::load(path)}; })
      .def("__reduce__",
           [](const BoundModel& self) {
             return nb::make_tuple(nb::type<BoundModel>(), nb::make_tuple(as_bytes(self.model.bytes())));
           })
      .def("save", [](const BoundModel& self, const std::filesystem::path& path) { self.model.save(path); })
      .def_prop_ro("task", [](const BoundModel& self) { return name_of(self.model.task()); })
      .def_prop_ro("inputs", [](const BoundModel& self) { return describe(self.model.inputs()); })
      .def_prop_ro("targets", [](const BoundModel& self) { return describe(self.model.targets()); })
      .def("predict_few", predict_few, nb::arg().none(), nb::arg())
      .def("predict", predict, nb::arg(), nb::arg(), nb::arg().none())
      .def("jacobian", jacobian)
      .def("plot", [](const BoundModel& self) { return plot(self.model); })
      .def("to_onnx", [](const BoundModel& self) { return as_bytes(export_onnx(self.model)); })
      .def("to_c", [](const BoundModel& self, std::string_view name) { return export_c(self.model, name); });
}

}  // namespace hingefit::python
