#include "bindings.hpp"

namespace hingefit::python {
namespace {

nb::dict describe(const TrainReport& report) {
  const Recipe& recipe = report.recipe;
  nb::dict facts;
  facts["engine"] = report.engine.name;
  facts["hardware"] = report.engine.hardware;
  facts["seconds"] = report.seconds;
  facts["epochs"] = report.epochs;
  facts["best_epoch"] = report.best_epoch;
  facts["training_loss"] = report.training_loss;
  facts["held_out_loss"] = report.held_out_loss;
  facts["loss"] = name_of(recipe.loss);
  facts["hidden"] = recipe.hidden;
  facts["activation"] = name_of(recipe.activation);
  facts["models"] = recipe.models;
  facts["importances"] = report.importances;
  return facts;
}

nb::tuple fit(nb::handle table, const nb::dict& reading, const nb::dict& training, const nb::object& show) {
  const Columns columns(table);
  const DataOptions data = data_options(reading);
  TrainOptions options = train_options(training);
  // Python's signal handlers run only when asked, and what they raise ends the training.
  std::exception_ptr raised;
  options.on_progress = [&](const Progress& progress) {
    const nb::gil_scoped_acquire held;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!show.is_none())
        show(progress.fit, progress.total_fits, progress.step, progress.total_steps, progress.training_loss);
    } catch (const nb::python_error&) {
      raised = std::current_exception();
    }
    return raised ? Next::stop : Next::go_on;
  };
  const TrainResult result = [&] {
    const nb::gil_scoped_release released;
    return train(Dataset(columns.views(), data), options);
  }();
  if (raised) std::rethrow_exception(raised);
  warn(result.report.warnings);
  return nb::make_tuple(BoundModel{result.model}, describe(result.report));
}

struct BoundTrainer {
  Model start;
  Trainer trainer;

  double step(nb::handle table, const nb::dict& reading) {
    const Columns columns(table);
    const DataOptions data = data_options(reading);
    const nb::gil_scoped_release released;
    return trainer.step(columns.read(start, data));
  }
};

}  // namespace

void bind_training(nb::module_& module) {
  module.def("fit", fit, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<BoundTrainer>(module, "Trainer")
      .def("__init__",
           [](BoundTrainer* self, const BoundModel& start, const nb::dict& options) {
             new (self) BoundTrainer{start.model, Trainer(start.model, trainer_options(options))};
           })
      .def("step", &BoundTrainer::step)
      .def("model", [](const BoundTrainer& self) { return BoundModel{self.trainer.model()}; });
}

}  // namespace hingefit::python
