#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/model.hpp"

namespace hingefit {

/// The equations of a small model in the data's own units, as printable lines. There are none for a model
/// that is too large to read, or that has ramps or encodings.
HINGEFIT_API std::vector<std::string> formula(const Model& model);

/// A prediction that is straight between knots, in the data's own units.
struct Polyline {
  std::vector<double> knots{};   ///< Rising.
  std::vector<double> values{};  ///< At each knot.
  std::vector<double> slopes{};  ///< Before each knot, and after the last.
  /// It holds between these, which are infinite unless the model limits its input or levels off.
  double from = 0;
  double to = 0;
};

/// For a regression of one number on another that is linear, or has ReLUs or hard sigmoids, with up to a few
/// million parameters.
HINGEFIT_API std::optional<Polyline> polyline(const Model& model);

/// An SVG picture of the fit, of each input's effect, and of the loss curves. `data`, from Model::read(),
/// adds its rows; it need not have the targets.
HINGEFIT_API std::string plot(const Model& model, const std::optional<Dataset>& data = {});

}  // namespace hingefit
