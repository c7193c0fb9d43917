#include "nn/encoding_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <functional>
#include <numeric>

#include "kernels/math/encodings.hpp"
#include "nn/architecture.hpp"

namespace hingefit {
namespace {

// A float holds such whole numbers exactly, and places within such cells.
constexpr int most_labels = 1 << 24;
constexpr int most_cells = 1 << 20;
constexpr int most_table_bits = 26;
constexpr int most_features = 64;

class Completion {
 public:
  explicit Completion(InputEncoding& encoding) : encoding_(encoding) {}

  [[noreturn]] void refuse(std::string_view fault) const {
    throw OptionError(fmt::format("the encoding {} {}", name_of(encoding_.kind), fault));
  }

  void require_unset(bool is_set, std::string_view name) const {
    if (is_set) refuse(fmt::format("has no {}", name));
  }

  // With no `most`, the kind has no such setting.
  void settle(int& value, std::string_view name, int usual, int most) const {
    if (most == 0) return require_unset(value != 0, name);
    if (value == 0) value = usual;
    if (value < 1 || value > most) refuse(fmt::format("takes {} from 1 to {}, not {}", name, most, value));
  }

  template <class T>
  void spread(std::vector<T>& values, std::string_view name, T usual) const {
    const std::size_t count = encoding_.inputs.size();
    if (values.size() <= 1) values.assign(count, values.empty() ? usual : T(values.front()));
    if (values.size() != count)
      refuse(fmt::format("has {} inputs, and {} values of {}", count, values.size(), name));
  }

  void settle_inputs(int network_inputs) const {
    std::vector<int>& inputs = encoding_.inputs;
    if (inputs.empty()) {
      inputs.resize(network_inputs);
      std::iota(inputs.begin(), inputs.end(), 0);
    }
    for (const int input : inputs) {
      if (input < 0 || input >= network_inputs)
        refuse(fmt::format("names input {}; they count from 0 to {}", input, network_inputs - 1));
    }
    const math::EncodingTraits traits = math::traits_of(encoding_.kind);
    const auto count = std::ssize(inputs);
    if (traits.most_inputs > 0 && (count < traits.fewest_inputs || count > traits.most_inputs)) {
      refuse(fmt::format("takes {}{} inputs together, not {}; say which",
                         traits.fewest_inputs < traits.most_inputs ? "up to " : "", traits.most_inputs,
                         count));
    }
  }

  void settle_box() const {
    if (encoding_.kind == EncodingKind::none || encoding_.kind == EncodingKind::embedding)
      return require_unset(!encoding_.low.empty() || !encoding_.high.empty(), "box");
    spread(encoding_.low, "low", encoding_.kind == EncodingKind::spherical_harmonics ? -1.0 : 0.0);
    spread(encoding_.high, "high", 1.0);
    for (std::size_t i = 0; i < encoding_.inputs.size(); ++i) {
      if (!rises(encoding_.low[i], encoding_.high[i]))
        refuse(fmt::format("has a box from {} to {}; it must rise", encoding_.low[i], encoding_.high[i]));
    }
  }

  void settle_knots() const {
    const std::vector<double>& knots = encoding_.knots;
    if (knots.empty()) return;
    require_unset(encoding_.kind != EncodingKind::piecewise_linear, "knots");
    if (knots.size() < 2 || std::ranges::adjacent_find(knots, std::not_fn(rises)) != knots.end())
      refuse("needs at least two knots, which rise");
    const int ramps = static_cast<int>(knots.size()) - 1;
    if (encoding_.levels != 0 && encoding_.levels != ramps) refuse("has a level between each two knots");
    encoding_.levels = ramps;
  }

  void settle_grid() const {
    const bool is_grid = encoding_.kind == EncodingKind::hash_grid;
    settle(encoding_.table_bits, "table bits", 19, is_grid ? most_table_bits : 0);
    settle(encoding_.coarsest, "coarsest cells", 16, is_grid ? most_cells : 0);
    check_choice(encoding_.interpolation, "the interpolation");
    if (!is_grid) {
      require_unset(encoding_.interpolation != Interpolation::linear, "interpolation");
      return require_unset(!encoding_.finest.empty(), "finest cells");
    }
    spread(encoding_.finest, "finest", 0);
    for (int& cells : encoding_.finest) settle(cells, "finest cells", 2048, most_cells);
  }

  void settle_frequency() const {
    if (encoding_.kind != EncodingKind::periodic) return require_unset(encoding_.frequency != 0, "frequency");
    if (encoding_.frequency == 0) encoding_.frequency = 1;
    if (!rises(0, encoding_.frequency)) refuse("needs a frequency above 0");
  }

 private:
  // By a step that a float can be divided by.
  static bool rises(double low, double high) {
    return std::max(-low, high) <= FLT_MAX && high - low >= 1e-30 && high - low <= 1e30;
  }

  InputEncoding& encoding_;
};

}  // namespace

InputEncoding completed(InputEncoding encoding, int network_inputs) {
  check_choice(encoding.kind, "the encoding");
  const math::EncodingTraits traits = math::traits_of(encoding.kind);
  const Completion completion(encoding);
  completion.settle_inputs(network_inputs);
  completion.settle_box();
  completion.settle_knots();
  completion.settle(encoding.levels, "levels", traits.levels, traits.most_levels);
  completion.settle(encoding.features, "features", traits.features, traits.features > 0 ? most_features : 0);
  if (constexpr int group = math::Periodic::group;
      traits.has_parameters && !traits.is_table && encoding.features % group != 0)
    completion.refuse(fmt::format("takes features in multiples of {}, not {}", group, encoding.features));
  completion.settle(encoding.labels, "labels", 0, encoding.kind == EncodingKind::embedding ? most_labels : 0);
  completion.settle_grid();
  completion.settle_frequency();
  return encoding;
}

}  // namespace hingefit
