#pragma once

// Pictures as tables, with a row for each pixel.

#include <string>
#include <string_view>
#include <vector>

#include "data/table.hpp"
#include "support/input_file.hpp"

namespace hingefit {

inline constexpr std::int64_t max_pixels = 1 << 27;

/// Whether they start as a PNG or a JPEG does.
bool is_image(std::string_view bytes);

/// Throws InputError or OptionError.
Table read_image(const InputFile& file, const DataOptions& options);

/// Where a pixel's centre lies along a side, from 0 to 1.
inline float pixel_centre(std::int64_t pixel, int pixels) {
  return static_cast<float>((static_cast<double>(pixel) + 0.5) / pixels);
}

/// The channels of a picture with so many.
std::vector<std::string> channel_names(int channels);

/// `samples` is [row][column][channel].
std::string encode_png(ImageSize size, int channels, const std::vector<std::uint8_t>& samples);

}  // namespace hingefit
