#pragma once

// Charts as plain data, and their SVG. Any text may be a user's.

#include <cstdint>
#include <string>
#include <vector>

#include "hingefit/dataset.hpp"

namespace hingefit::chart {

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  enum class Mark : std::uint8_t { line, thin_line, dashes, cloud, dots };
  static constexpr int ink = -1;
  static constexpr int grey = -2;

  Mark mark = Mark::line;
  int colour = ink;             ///< From 0, the palette's.
  std::string name{};           ///< For the legend.
  std::vector<Point> points{};  ///< Those that are not finite are left out.
};

struct Axis {
  std::string title{};
  ColumnKind kind = ColumnKind::number;
  std::vector<std::string> labels{};  ///< Of a category, which lie at 0, 1 and so on.
  bool logarithmic = false;
  std::vector<double> includes{};  ///< Values to show, besides the series'.
};

struct Panel {
  std::string title{};
  Axis x{};
  Axis y{};
  std::vector<Series> series{};
  /// [y][x] for two axes of labels: counts, shaded by their share of each y.
  std::vector<std::vector<std::int64_t>> counts{};
};

std::string to_svg(const std::string& title, const std::vector<Panel>& panels);

}  // namespace hingefit::chart
