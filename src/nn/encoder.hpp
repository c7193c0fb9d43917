#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/math/encodings/part.hpp"

namespace hingefit {

using math::EncoderPart;

/// A network's input encodings, cut into parts. Its features are each encoding's in turn, and then the inputs
/// that none of them takes. Copies are cheap.
class Encoder {
 public:
  /// None: the inputs go straight to the first layer.
  Encoder() = default;
  /// Throws OptionError, before anything large is allocated.
  Encoder(int inputs, std::span<const InputEncoding> encodings);

  explicit operator bool() const { return layout_ != nullptr; }

  [[nodiscard]] int inputs() const { return layout().inputs; }
  [[nodiscard]] int features() const { return layout().features; }
  [[nodiscard]] std::int64_t parameter_count() const { return layout().parameter_count; }
  /// With their defaults filled in.
  [[nodiscard]] const std::vector<InputEncoding>& encodings() const { return layout().encodings; }
  [[nodiscard]] const std::vector<EncoderPart>& parts() const { return layout().parts; }
  [[nodiscard]] const std::vector<float>& constants() const { return layout().constants; }
  /// One for each encoding that has parameters, with offsets as in the parts.
  [[nodiscard]] const std::vector<ParameterTensor>& tensors() const { return layout().tensors; }
  /// Which of those holds a part's parameters, if it has any.
  [[nodiscard]] std::size_t tensor_of(const EncoderPart& part) const;
  /// Roughly what a row's features cost, as multiply-adds of a matmul.
  [[nodiscard]] double work_per_row() const;

 private:
  struct Layout {
    int inputs = 0;
    int features = 0;
    std::int64_t parameter_count = 0;
    std::vector<InputEncoding> encodings;
    std::vector<EncoderPart> parts;
    std::vector<float> constants;
    std::vector<ParameterTensor> tensors;

    void add(EncoderPart part, std::int64_t parameters);
    void add_levels(const InputEncoding& grid, EncoderPart part);
    void add_parts(const InputEncoding& encoding);
  };

  [[nodiscard]] const Layout& layout() const;

  std::shared_ptr<const Layout> layout_;
};

}  // namespace hingefit
