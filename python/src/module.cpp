#include "bindings.hpp"

namespace hingefit::python {
namespace {

nb::object in_python_words(std::string_view message) {
  return nb::module_::import_("hingefit._messages").attr("in_python_words")(message);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](PyObject* type, const Error& error) {
    PyErr_SetObject(type, in_python_words(error.what()).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const DeviceMemoryError& error) {
    raise(PyExc_MemoryError, error);
  } catch (const DeviceError& error) {
    raise(PyExc_RuntimeError, error);
  } catch (const DivergenceError& error) {
    raise(PyExc_FloatingPointError, error);
  } catch (const OutputError& error) {
    raise(PyExc_OSError, error);
  } catch (const Error& error) {
    raise(PyExc_ValueError, error);
  }
}

}  // namespace

void warn(const std::vector<std::string>& messages) {
  for (const std::string& message : messages)
    nb::module_::import_("hingefit._messages").attr("warn")(message);
}

}  // namespace hingefit::python

NB_MODULE(_core, module) {
  using namespace hingefit::python;
  nb::register_exception_translator(translate);
  module.attr("__version__") = HINGEFIT_VERSION;
  module.def("read_arrow", read_arrow);
  bind_model(module);
  bind_network(module);
  bind_training(module);
}
