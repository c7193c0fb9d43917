#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/compute.hpp"
#include "hingefit/dataset.hpp"
#include "hingefit/input_encoding.hpp"

namespace hingefit {

struct Predictions {
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  int columns = 0;
  /// [row][column]: each target in its own units, or each of its quantiles, or each class's probability.
  std::vector<double> values{};
  /// For classification, each row's likeliest class, as an index into Model::labels().
  std::vector<int> classes{};
  /// As `values`, if PredictOptions::interval is set: the ends of each prediction's interval.
  std::vector<double> lower{};
  std::vector<double> upper{};

  [[nodiscard]] double at(std::int64_t row, int column = 0) const {
    return values.at((row * columns) + column);
  }
};

struct TargetMetrics {
  std::string name{};
  double rmse = 0;
  double mae = 0;
  std::optional<double> r2{};  ///< Unset if it is constant.
  std::optional<double> coverage{};
};

/// Of one class against the rest. A ratio with nothing to count is 0.
struct ClassMetrics {
  std::string label{};
  std::int64_t rows = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  std::optional<double> roc_auc{};  ///< Unset unless some rows are of the class, and some are not.
};

/// In the data's own units. With several targets, `rmse` and `mae` pool them and `r2` is their mean. Of
/// quantiles, they take the one nearest the median.
struct Metrics {
  std::int64_t rows = 0;  ///< Those that have a target.
  std::optional<double> rmse{};
  std::optional<double> mae{};
  std::optional<double> r2{};        ///< Unset if every target is constant.
  std::optional<double> psnr{};      ///< In dB, for a picture. Unset if there is no error at all.
  std::optional<double> accuracy{};  ///< From 0 to 1.
  std::optional<double> log_loss{};
  /// The share of targets inside their intervals, if PredictOptions::interval is set.
  /// For a model of several quantiles, the share between the outer two.
  std::optional<double> coverage{};
  /// For a model that was trained on poisson, gamma, relative_mse or quantile: that loss, and its mean.
  std::optional<Loss> loss{};
  std::optional<double> mean_loss{};

  std::optional<double> baseline_accuracy{};  ///< Of always guessing these rows' commonest class.
  /// Of the second of two classes, and otherwise the mean over the classes that occur or are predicted.
  std::optional<double> precision{};
  std::optional<double> recall{};
  std::optional<double> f1{};
  std::optional<double> roc_auc{};
  std::vector<TargetMetrics> targets{};  ///< For numbers.
  std::vector<ClassMetrics> classes{};
};

struct PredictOptions {
  Compute compute{};
  /// Asks for prediction intervals that hold this share of targets, such as 0.9. The model must have been
  /// trained with held-out rows.
  std::optional<double> interval{};
  /// Hears of labels and missing values that training never saw, and of numbers far from its own.
  std::function<void(std::string_view)> on_warning{};
};

/// One layer of a network, in the network's own units: from features, to standardised targets or logits.
struct LayerWeights {
  int inputs = 0;
  int outputs = 0;
  std::vector<float> weights{};  ///< [output][input]
  std::vector<float> biases{};
};

/// Rows in the units of a model's networks.
struct EncodedData {
  std::int64_t rows = 0;
  std::vector<float> features{};  ///< [row][feature]
  /// [row][output], scaled, or each row's class as an index. Empty if the data has none.
  std::vector<float> targets{};
};

struct ModelData;

/// Trained networks, with all that is needed to apply them to raw columns. It never changes: copies are
/// cheap, and any number of threads may use one.
class HINGEFIT_API Model {
 public:
  /// Throws InputError if the file is damaged, or is not a model.
  static Model load(const std::filesystem::path& path);
  /// Replaces the file in one step, or throws OutputError and leaves it alone.
  void save(const std::filesystem::path& path) const;

  /// The same two for a file's bytes.
  static Model from_bytes(std::string bytes);
  [[nodiscard]] std::string bytes() const;

  [[nodiscard]] Task task() const;
  [[nodiscard]] std::vector<ColumnInfo> inputs() const;
  [[nodiscard]] std::vector<ColumnInfo> targets() const;
  /// The classes, spelt as in the training data. Empty for regression.
  [[nodiscard]] const std::vector<std::string>& labels() const;
  /// What the first layer takes, each hidden layer, outputs.
  [[nodiscard]] const std::vector<int>& widths() const;
  /// They come before the first layer. Their inputs are the features of encode().
  [[nodiscard]] const std::vector<InputEncoding>& encodings() const;
  /// Of the picture that it was trained on, if it was.
  [[nodiscard]] std::optional<ImageSize> image_size() const;
  [[nodiscard]] Activation activation() const;
  [[nodiscard]] OutputActivation output_activation() const;
  /// Empty unless it was trained on Loss::quantile.
  [[nodiscard]] const std::vector<double>& quantiles() const;
  /// One for each column of predictions: the targets' names, those with a level as in `price_q0.9`, or the
  /// classes.
  [[nodiscard]] std::vector<std::string> output_names() const;
  [[nodiscard]] int members() const;

  [[nodiscard]] std::vector<LayerWeights> layers(int member = 0) const;
  /// A model with these weights for one member, and so with no intervals. Throws InputError unless they are
  /// finite and have the shapes of layers().
  [[nodiscard]] Model with_layers(std::span<const LayerWeights> layers, int member = 0) const;

  /// [row][output][input]: the derivatives of predict()'s values, in the data's own units. The rows lie one
  /// after another, as for a Predictor. The derivative by a category, a missing value or an input that has
  /// levelled off is 0, and at a kink it is one side's.
  [[nodiscard]] std::vector<double> jacobian(std::span<const double> rows, const Compute& compute = {}) const;
  [[nodiscard]] std::vector<double> jacobian(const Dataset& data, const Compute& compute = {}) const;
  void jacobian(std::span<const float> rows, std::span<float> results, const Compute& compute = {}) const;

  /// For a Network that was made from this model. If the data has targets, rows that lack one are left out.
  [[nodiscard]] EncodedData encode(const Dataset& data) const;

  /// Reads a CSV or NPY file as the training data was read, whatever the file alone would suggest.
  [[nodiscard]] Dataset read(const std::filesystem::path& path, const DataOptions& options = {}) const;

  /// The same for columns in memory.
  [[nodiscard]] Dataset read(std::span<const ColumnView> columns, const DataOptions& options = {}) const;

  /// Columns are matched by name where both sides have names, and otherwise by position.
  [[nodiscard]] Predictions predict(const Dataset& data, const PredictOptions& options = {}) const;
  [[nodiscard]] Predictions predict(const MatrixView& inputs, const PredictOptions& options = {}) const;
  /// Hands over the same predictions a block at a time, in order, in memory that does not grow with the rows.
  void predict_blocks(const Dataset& data, const std::function<void(const Predictions&)>& use,
                      const PredictOptions& options = {}) const;
  [[nodiscard]] Metrics evaluate(const Dataset& data, const PredictOptions& options = {}) const;

  // For the library's own use.
  explicit Model(std::shared_ptr<const ModelData> data) : data_(std::move(data)) {}
  [[nodiscard]] const ModelData& data() const { return *data_; }

 private:
  std::shared_ptr<const ModelData> data_;
};

}  // namespace hingefit
