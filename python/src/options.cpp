#include <algorithm>

#include "bindings.hpp"

namespace hingefit::python {
namespace {

class Arguments {
 public:
  explicit Arguments(nb::handle given) : rest_(nb::cast<nb::dict>(given.attr("copy")())) {}

  template <class T>
  Arguments& operator()(const char* name, T& field) {
    const nb::object value = rest_.attr("pop")(name, nb::none());
    try {
      if (!value.is_none()) read(name, value, field);
    } catch (const nb::cast_error&) {
      throw nb::type_error(nb::str("{} cannot be {!r}").format(name, value).c_str());
    }
    return *this;
  }

  Arguments& compute(Compute& compute) {
    return (*this)("device", compute.device)("precision", compute.precision)("threads", compute.threads)(
        "engine", compute.engine);
  }

  Arguments& encoding(InputEncoding& encoding) {
    (*this)("kind", encoding.kind)("inputs", encoding.inputs)("low", encoding.low)("high", encoding.high);
    (*this)("levels", encoding.levels)("features", encoding.features)("table_bits", encoding.table_bits);
    (*this)("coarsest", encoding.coarsest)("finest", encoding.finest)("interpolation",
                                                                      encoding.interpolation);
    return (*this)("knots", encoding.knots)("frequency", encoding.frequency)("labels", encoding.labels);
  }

  /// What TrainOptions and TrainerOptions share.
  Arguments& stepping(auto& options) {
    (*this)("loss", options.loss)("huber_delta", options.huber_delta)("optimizer", options.optimizer);
    (*this)("learning_rate", options.learning_rate)("momentum", options.momentum)("beta2", options.beta2);
    (*this)("weight_decay", options.weight_decay)("parameter_groups", options.parameter_groups);
    return (*this)("dropout", options.dropout).compute(options.compute);
  }

  void finish() const {
    for (const auto [name, value] : rest_)
      throw nb::type_error(nb::str("there is no setting {!r}").format(name).c_str());
  }

 private:
  template <class T>
  static void read(const char* name, nb::handle value, T& field) {
    if constexpr (std::is_enum_v<T>) {
      std::string text = nb::cast<std::string>(value);
      std::ranges::replace(text, '_', '-');
      const std::optional<T> choice = choice_named<T>(text);
      const std::vector<std::string> all(Spellings<T>::all.begin(), Spellings<T>::all.end());
      if (!choice)
        throw nb::value_error(nb::str("{} is {!r}; it must be one of {}").format(name, value, all).c_str());
      field = *choice;
    } else {
      field = nb::cast<T>(value);
    }
  }

  template <class T>
  static void read(const char* name, nb::handle value, std::optional<T>& field) {
    read(name, value, field.emplace());
  }

  // One item stands for a list of it.
  template <class T>
  static void read(const char* name, nb::handle value, std::vector<T>& field) {
    if (nb::isinstance<nb::str>(value) || nb::isinstance<nb::dict>(value) || !nb::hasattr(value, "__len__"))
      return read(name, value, field.emplace_back());
    for (const nb::handle item : value) read(name, item, field.emplace_back());
  }

  static void read(const char* /*name*/, nb::handle value, Device& field) {
    field = Device::parse(nb::str(value).c_str());
  }

  static void read(const char* /*name*/, nb::handle value, ParameterGroup& group) {
    Arguments(nb::cast<nb::dict>(value))("parameters", group.parameters)(
        "learning_rate", group.learning_rate)("weight_decay", group.weight_decay)
        .finish();
  }

  static void read(const char* name, nb::handle value, InputEncoding& field) {
    if (!nb::isinstance<nb::dict>(value)) return read(name, value, field.kind);
    Arguments(value).encoding(field).finish();
  }

  static void read(const char* name, nb::handle value, EncodedColumns& field) {
    if (!nb::isinstance<nb::dict>(value)) return read(name, value, field.encoding.kind);
    Arguments(value).encoding(field.encoding)("columns", field.columns).finish();
  }

  nb::dict rest_;
};

}  // namespace

TrainOptions train_options(const nb::dict& given) {
  TrainOptions options;
  Arguments take(given);
  take("preset", options.preset)("effort", options.effort)("task", options.task)("hidden",
                                                                                 options.hidden.widths);
  take("activation", options.activation)("output_activation", options.output_activation);
  take("encoding", options.encodings)("quantiles", options.quantiles)("schedule", options.schedule);
  take("batch_size", options.batch_size)("epochs", options.epochs)("models", options.models);
  take("held_out", options.held_out)("patience", options.patience)("split", options.split);
  take("random_state", options.seed)("scaling", options.scaling).stepping(options).finish();
  return options;
}

TrainerOptions trainer_options(const nb::dict& given) {
  TrainerOptions options;
  Arguments(given).stepping(options);
  return options;
}

DataOptions data_options(const nb::dict& given) {
  DataOptions options;
  Arguments take(given);
  take("targets", options.targets)("weights", options.weights)("ignore", options.ignore);
  take("categorical", options.categorical)("numeric", options.numeric)("missing", options.missing).finish();
  return options;
}

NetworkOptions network_options(const nb::dict& given) {
  NetworkOptions options;
  Arguments take(given);
  take("inputs", options.inputs)("hidden", options.hidden)("outputs", options.outputs);
  take("activation", options.activation)("output_activation", options.output_activation);
  take("encoding", options.encodings)("seed", options.seed)("batch_size", options.batch_size);
  take.compute(options.compute).finish();
  return options;
}

Compute compute_options(const nb::dict& given) {
  Compute compute;
  Arguments(given).compute(compute).finish();
  return compute;
}

}  // namespace hingefit::python
