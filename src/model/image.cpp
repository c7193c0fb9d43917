#include "hingefit/image.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/image.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {

std::string draw_png(const Model& model, ImageSize size, const PredictOptions& options) {
  const auto channels = static_cast<int>(model.output_names().size());
  if (!model.image_size() || model.task() != Task::regression || channels > 4)
    throw OptionError("only a model of a picture's channels can draw one");
  if (options.interval) throw OptionError("a picture has no room for --interval");
  const std::int64_t pixels = std::int64_t{size.width} * size.height;
  if (constexpr int longest_side = 1'000'000; std::min(size.width, size.height) < 1 || pixels > max_pixels ||
                                              std::max(size.width, size.height) > longest_side) {
    throw OptionError(fmt::format("the size is {} x {}; a picture has from 1 to {} pixels, and {} on a side",
                                  size.width, size.height, max_pixels, longest_side));
  }
  std::vector<float> centres;
  centres.reserve(2 * pixels);
  for (std::int64_t i = 0; i < pixels; ++i)
    centres.insert(centres.end(),
                   {pixel_centre(i % size.width, size.width), pixel_centre(i / size.width, size.height)});
  std::vector<std::uint8_t> samples;
  samples.reserve(pixels * channels);
  const auto add = [&](const Predictions& block) {
    for (const double value : block.values)
      samples.push_back(static_cast<std::uint8_t>(std::lround(255 * std::clamp(value, 0.0, 1.0))));
  };
  model.predict_blocks(Dataset(MatrixView::row_major(centres.data(), pixels, 2), {.names = {"x", "y"}}), add,
                       options);
  return encode_png(size, channels, samples);
}

}  // namespace hingefit
