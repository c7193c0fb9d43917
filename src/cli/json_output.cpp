#include "json_output.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "console.hpp"

namespace hingefit::cli {
namespace {

using Json = nlohmann::ordered_json;

void emit(const Json& json) { print(json.dump(-1, ' ', true, Json::error_handler_t::replace)); }

template <class T>
void add_if_set(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

Json to_json(const EngineInfo& engine) {
  return {{"engine", engine.name},
          {"precision", name_of(engine.precision)},
          {"hardware", engine.hardware},
          {"plan", engine.plan}};
}

Json to_json(const Check& check) {
  Json json{{"name", check.name},
            {"passed", check.passed()},
            {"tensor", check.tensor},
            {"error", check.error},
            {"tolerance", check.tolerance}};
  json.update(to_json(check.engine));
  return json;
}

void add_encodings(Json& json, const std::vector<InputEncoding>& encodings) {
  for (const InputEncoding& encoding : encodings) {
    Json& entry =
        json["encodings"].emplace_back(Json{{"kind", name_of(encoding.kind)}, {"inputs", encoding.inputs}});
    if (encoding.levels > 0) entry["levels"] = encoding.levels;
    if (encoding.features > 0) entry["features"] = encoding.features;
    if (encoding.kind != EncodingKind::hash_grid) continue;
    entry.update({{"table_bits", encoding.table_bits},
                  {"coarsest", encoding.coarsest},
                  {"finest", encoding.finest},
                  {"interpolation", name_of(encoding.interpolation)}});
  }
}

Json to_json(const Recipe& recipe) {
  Json json{{"hidden", recipe.hidden},
            {"activation", name_of(recipe.activation)},
            {"features", name_of(recipe.features)},
            {"loss", name_of(recipe.loss)},
            {"optimizer", name_of(recipe.optimizer)},
            {"learning_rate", recipe.learning_rate},
            {"schedule", name_of(recipe.schedule)},
            {"warm_up", recipe.warm_up},
            {"momentum", recipe.momentum},
            {"weight_decay", recipe.weight_decay},
            {"batch_size", recipe.batch_size},
            {"epochs", recipe.epochs},
            {"models", recipe.models},
            {"held_out_rows", recipe.held_out_rows}};
  add_encodings(json, recipe.encodings);
  if (recipe.loss == Loss::huber) json["huber_delta"] = recipe.huber_delta;
  if (recipe.output_activation != OutputActivation::none)
    json["output_activation"] = name_of(recipe.output_activation);
  if (!recipe.quantiles.empty()) json["quantiles"] = recipe.quantiles;
  if (recipe.dropout > 0) json["dropout"] = recipe.dropout;
  for (const ParameterGroup& group : recipe.parameter_groups) {
    Json& entry = json["parameter_groups"].emplace_back(Json{{"parameters", group.parameters}});
    add_if_set(entry, "learning_rate", group.learning_rate);
    add_if_set(entry, "weight_decay", group.weight_decay);
  }
  if (recipe.optimizer != Optimizer::sgd) json["beta2"] = recipe.beta2;
  if (recipe.input_noise > 0)
    json.update({{"input_noise", recipe.input_noise}, {"noisy_copies", recipe.noisy_copies}});
  add_if_set(json, "patience", recipe.patience);
  return json;
}

Json to_json(const BenchmarkResult& result, const BenchmarkOptions& options) {
  Json json = to_json(result.engine);
  json.update({{"layers", options.layers},
               {"activation", name_of(options.activation)},
               {"batch_size", options.batch_size},
               {"models", options.models},
               {"samples_per_second", result.samples_per_second},
               {"spread", result.spread},
               {"seconds_per_step", result.seconds_per_step},
               {"flops", result.flops},
               {"first_loss", result.first_loss},
               {"last_loss", result.last_loss},
               {"check", to_json(result.check)}});
  if (options.encoding) json["encoding"] = name_of(options.encoding->kind);
  add_if_set(json, "share_of_peak", result.share_of_peak);
  add_if_set(json, "target_loss", options.target_loss);
  if (options.target_loss)
    json["seconds_to_loss"] = result.seconds_to_loss ? Json(*result.seconds_to_loss) : Json();
  return json;
}

}  // namespace

void print_json(const TrainResult& result, const Dataset& data, const std::optional<SyntheticScore>& score) {
  const TrainReport& report = result.report;
  Json json = to_json(report.engine);
  json.update({{"task", name_of(result.model.task())},
               {"rows", report.rows},
               {"steps", report.steps},
               {"resumed_steps", report.resumed_steps},
               {"epochs", report.epochs},
               {"seconds", report.seconds},
               {"stopped_early", report.ending == Ending::stopped_early}});
  add_if_set(json, "best_epoch", report.best_epoch);
  add_if_set(json, "first_loss", report.first_loss);
  add_if_set(json, "training_loss", report.training_loss);
  add_if_set(json, "held_out_loss", report.held_out_loss);
  json["judged_rows"] = report.judged_rows;
  if (score) {
    const auto loss_of = [](const Metrics& metrics) {
      return metrics.rmse ? *metrics.rmse * *metrics.rmse : metrics.log_loss.value_or(0);
    };
    json.update({{"fresh_loss", loss_of(score->fresh)}, {"noise_floor", loss_of(score->floor)}});
    add_if_set(json, "fresh_accuracy", score->fresh.accuracy);
  }
  json["recipe"] = to_json(report.recipe);
  for (const Candidate& candidate : report.candidates) {
    json["candidates"].push_back(
        {{"recipe", to_json(candidate.recipe)}, {"held_out_loss", candidate.held_out_loss}});
  }
  for (const ColumnInfo& column : data.columns()) {
    json["columns"].push_back(
        {{"name", column.name}, {"kind", name_of(column.kind)}, {"role", name_of(column.role)}});
  }
  const std::vector<ColumnInfo> inputs = result.model.inputs();
  for (std::size_t i = 0; i < report.importances.size(); ++i)
    json["importances"][inputs[i].name] = report.importances[i];
  json["warnings"] = report.warnings;
  emit(json);
}

void print_json(const SweepResult& result) {
  Json json{{"best", result.best_row}};
  for (const SweepRow& row : result.rows) {
    Json entry{{"recipe", to_json(row.recipe)}, {"parameters", row.parameters}, {"diverged", row.diverged}};
    if (!row.diverged)
      entry.update({{"training_loss", row.training_loss}, {"held_out_loss", row.held_out_loss}});
    json["models"].push_back(entry);
  }
  emit(json);
}

void print_json(const Model& model) {
  Json json{{"task", name_of(model.task())},
            {"widths", model.widths()},
            {"activation", name_of(model.activation())},
            {"output_activation", name_of(model.output_activation())},
            {"members", model.members()}};
  add_encodings(json, model.encodings());
  if (!model.quantiles().empty()) json["quantiles"] = model.quantiles();
  for (const auto& [key, columns] :
       {std::pair("inputs", model.inputs()), std::pair("targets", model.targets())}) {
    for (const ColumnInfo& column : columns)
      json[key].push_back({{"name", column.name}, {"kind", name_of(column.kind)}, {"labels", column.labels}});
  }
  json["formula"] = formula(model);
  if (const std::optional<Polyline> line = polyline(model)) {
    json.update({{"knots", line->knots},
                 {"values", line->values},
                 {"slopes", line->slopes},
                 {"from", line->from},
                 {"to", line->to}});
  }
  emit(json);
}

void print_json(const Metrics& metrics) {
  Json json{{"rows", metrics.rows}};
  add_if_set(json, "rmse", metrics.rmse);
  add_if_set(json, "mae", metrics.mae);
  if (metrics.rmse) json["r2"] = metrics.r2 ? Json(*metrics.r2) : Json();
  add_if_set(json, "psnr", metrics.psnr);
  add_if_set(json, "accuracy", metrics.accuracy);
  add_if_set(json, "log_loss", metrics.log_loss);
  if (metrics.loss) json["loss"] = name_of(*metrics.loss);
  add_if_set(json, "mean_loss", metrics.mean_loss);
  add_if_set(json, "coverage", metrics.coverage);
  add_if_set(json, "baseline_accuracy", metrics.baseline_accuracy);
  if (metrics.accuracy) json["roc_auc"] = metrics.roc_auc ? Json(*metrics.roc_auc) : Json();
  add_if_set(json, "precision", metrics.precision);
  add_if_set(json, "recall", metrics.recall);
  add_if_set(json, "f1", metrics.f1);
  for (const TargetMetrics& target : metrics.targets) {
    Json& own = json["targets"].emplace_back(Json{{"name", target.name},
                                                  {"rmse", target.rmse},
                                                  {"mae", target.mae},
                                                  {"r2", target.r2 ? Json(*target.r2) : Json()}});
    add_if_set(own, "coverage", target.coverage);
  }
  for (const ClassMetrics& each : metrics.classes) {
    Json& own = json["classes"].emplace_back(Json{{"label", each.label},
                                                  {"rows", each.rows},
                                                  {"precision", each.precision},
                                                  {"recall", each.recall},
                                                  {"f1", each.f1}});
    add_if_set(own, "roc_auc", each.roc_auc);
  }
  emit(json);
}

void print_json(std::span<const Check> checks) {
  Json json{{"passed", std::ranges::all_of(checks, &Check::passed)}, {"checks", Json::array()}};
  for (const Check& check : checks) json["checks"].push_back(to_json(check));
  emit(json);
}

void print_json(const BenchmarkResult& result, const BenchmarkOptions& options) {
  emit(to_json(result, options));
}

void print_json(std::span<const BenchmarkCase> cases, std::span<const BenchmarkResult> results) {
  Json json;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    json["cases"].emplace_back(to_json(results[i], cases[i].options))["group"] = cases[i].group;
  }
  emit(json);
}

void print_rows_json(std::int64_t rows) { emit({{"rows", rows}}); }

}  // namespace hingefit::cli
