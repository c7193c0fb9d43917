#include "model/inspect/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>

#include "support/text.hpp"

namespace hingefit::chart {
namespace {

constexpr int panel_width = 420;
constexpr int panel_height = 330;
constexpr int heading_height = 34;
// The frame, within a panel.
constexpr int left = 84;
constexpr int right = 398;
constexpr int top = 48;
constexpr int bottom = 262;
constexpr double letter_width = 6.8;

std::string_view colour_of(int colour) {
  constexpr std::array<std::string_view, 8> palette{"#1f6fb2", "#d9660b", "#1b9462", "#b8479a",
                                                    "#7a5cc7", "#a88a00", "#1aa3b8", "#c23b3b"};
  if (colour >= 0) return palette[colour % palette.size()];
  return colour == Series::ink ? "#222" : "#999";
}

std::string escaped(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> entities{
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\uFFFE", "\uFFFD"}, {"\uFFFF", "\uFFFD"}}};
  std::string result = text;
  for (const auto& [from, to] : entities) {
    for (std::size_t at = 0; (at = result.find(from, at)) != std::string::npos; at += to.size())
      result.replace(at, from.size(), to);
  }
  return result;
}

/// Text that is cut to `room`. A tooltip then has the whole of it.
std::string text_at(double x, double y, const std::string& text, double room, std::string_view attributes) {
  const std::string whole = printable(text);
  const std::string shown = shortened(whole, std::max(2, static_cast<int>(room / letter_width)));
  const std::string element =
      fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>", x, y, attributes, escaped(shown));
  return shown == whole ? element + '\n'
                        : fmt::format("<g><title>{}</title>{}</g>\n", escaped(whole), element);
}

std::string clock_text(double seconds, bool with_date, bool with_time) {
  using namespace std::chrono;
  const sys_seconds time{std::chrono::seconds(std::llround(std::clamp(seconds, -1e12, 1e12)))};
  const year_month_day day{floor<days>(time)};
  const hh_mm_ss clock{time - floor<days>(time)};
  const std::string date = fmt::format("{}-{:02}-{:02}", static_cast<int>(day.year()),
                                       static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
  return (with_date ? date + ' ' : "") +
         (with_time ? fmt::format("{:02}:{:02}", clock.hours().count(), clock.minutes().count()) : "");
}

/// From an axis's values to pixels.
class Scale {
 public:
  struct Tick {
    double pixel;
    std::string text;
  };

  Scale(const Axis& axis, const std::vector<Series>& all, double Point::* part, double start, double end)
      : axis_(&axis), start_(start), end_(end) {
    for (const double value : axis.includes) include(value);
    for (const Series& series : all) {
      for (const Point& point : series.points) include(point.*part);
    }
    if (low_ > high_) low_ = high_ = 0;
    const bool is_flat = high_ - low_ <= std::max(1e-12 * std::abs(high_), 1e-300);
    const double margin = is_flat ? std::max(1.0, 0.1 * std::abs(high_)) : 0.04 * (high_ - low_);
    low_ = axis.labels.empty() ? low_ - margin : -0.5;
    high_ = axis.labels.empty() ? high_ + margin : static_cast<double>(axis.labels.size()) - 0.5;
  }

  double operator()(double value) const { return pixel(position(value)); }

  [[nodiscard]] std::vector<Tick> ticks() const {
    std::vector<Tick> ticks;
    ticks.reserve(axis_->labels.size());
    for (const std::string& label : axis_->labels)
      ticks.push_back({pixel(static_cast<double>(ticks.size())), label});
    if (!ticks.empty()) return ticks;
    const double span = high_ - low_;
    const bool is_clock = axis_->kind == ColumnKind::date || axis_->kind == ColumnKind::time;
    if (is_clock || (axis_->logarithmic && span < 2)) {
      for (const double share : {0.15, 0.5, 0.85}) {
        const double at = low_ + (share * span);
        const bool has_days = axis_->kind == ColumnKind::date;
        ticks.push_back({pixel(at), is_clock ? clock_text(at, has_days, !has_days || span < 4 * 86400)
                                             : fmt::format("{:.3g}", std::pow(10.0, at))});
      }
      return ticks;
    }
    const bool has_long_numbers = std::max(-low_, high_) > 1e4 * span;
    double step = round_step(span / (has_long_numbers ? 3 : 7));
    if (axis_->logarithmic) step = std::max(step, 1.0);
    for (int i = 0; i < 8; ++i) {
      const double at = (std::ceil(low_ / step) + i) * step;
      if (at <= high_)
        ticks.push_back({pixel(at), fmt::format("{:.{}g}", axis_->logarithmic ? std::pow(10.0, at) : at,
                                                has_long_numbers ? 13 : 7)});
    }
    return ticks;
  }

 private:
  static double round_step(double least) {
    const double power = std::pow(10.0, std::floor(std::log10(least)));
    for (const int factor : {1, 2, 5}) {
      if (factor * power >= least) return factor * power;
    }
    return 10 * power;
  }
  [[nodiscard]] double position(double value) const { return axis_->logarithmic ? std::log10(value) : value; }
  [[nodiscard]] double pixel(double at) const {
    return start_ + ((at - low_) / (high_ - low_) * (end_ - start_));
  }
  void include(double value) {
    if (!std::isfinite(position(value))) return;
    low_ = std::min(low_, position(value));
    high_ = std::max(high_, position(value));
  }

  const Axis* axis_;
  double start_;
  double end_;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -std::numeric_limits<double>::infinity();
};

std::string draw_axes(const Panel& panel, const Scale& x, const Scale& y) {
  constexpr std::string_view centred = R"(text-anchor="middle")";
  std::string svg;
  std::string grid;
  const std::vector<Scale::Tick> ticks = x.ticks();
  const double room =
      static_cast<double>(right - left) / static_cast<double>(std::max<std::size_t>(ticks.size(), 1));
  const bool slants = std::ranges::any_of(panel.x.labels, [&](const std::string& label) {
    return static_cast<double>(label.size()) * letter_width > room;
  });
  for (const auto& [at, text] : ticks) {
    grid += fmt::format("M{:.1f} {}V{}", at, top, bottom);
    svg += slants ? text_at(at + 3, bottom + 12, text, 78,
                            fmt::format(R"svg(text-anchor="end" transform="rotate(-28 {:.1f} {})")svg",
                                        at + 3, bottom + 12))
                  : text_at(at, bottom + 16, text, 140, centred);
  }
  double widest = 0;
  for (const auto& [at, text] : y.ticks()) {
    widest = std::max(widest, static_cast<double>(text.size()) * letter_width);
    grid += fmt::format("M{} {:.1f}H{}", left, at, right);
    svg += text_at(left - 5, at + 4, text, panel.y.labels.empty() ? 140 : 62, R"(text-anchor="end")");
  }
  if (panel.counts.empty()) svg += fmt::format("<path d=\"{}\" stroke=\"#e8e8e8\"/>\n", grid);
  svg += fmt::format("<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" fill=\"none\" stroke=\"#999\"/>\n",
                     left, top, right - left, bottom - top);
  svg += text_at((left + right) / 2.0, bottom + (slants ? 60 : 36), panel.x.title, right - left, centred);
  svg += text_at(-(top + bottom) / 2.0, std::max(12.0, left - 18 - widest), panel.y.title, bottom - top + 40,
                 R"svg(text-anchor="middle" transform="rotate(-90)")svg");
  return svg + text_at(left, 20, panel.title, right - left - 20, R"(font-weight="bold" font-size="12")");
}

std::string draw_series(const Series& series, const Scale& x, const Scale& y) {
  using enum Series::Mark;
  constexpr std::array<std::string_view, 5> styles{R"(stroke-width="2")", R"(stroke-width="1.3")",
                                                   R"(stroke-dasharray="4 4")", R"(stroke-opacity=".5")",
                                                   R"(stroke-width="8")"};
  const bool is_joined = series.mark != cloud && series.mark != dots;
  std::string path;
  for (const Point& point : series.points) {
    if (!std::isfinite(x(point.x) + y(point.y))) continue;
    const bool starts = path.empty() || !is_joined;
    path +=
        fmt::format("{}{:.1f} {:.1f}{}", starts ? 'M' : 'L', x(point.x), y(point.y), starts ? "h.01" : "");
  }
  const std::string width =
      series.mark == cloud ? fmt::format(R"( stroke-width="{}")", series.points.size() > 300 ? 4.5 : 8) : "";
  return fmt::format("<path d=\"{}\" fill=\"none\" stroke=\"{}\" {}{}/>\n", path, colour_of(series.colour),
                     styles[static_cast<int>(series.mark)], width);
}

std::string draw_legend(const std::vector<Series>& all) {
  std::string svg;
  const auto count = static_cast<double>(
      std::ranges::count_if(all, [](const Series& series) { return !series.name.empty(); }));
  double at = count > 4 ? 8 : left;
  const double room = ((panel_width - at) / std::max(count, 1.0)) - 16;
  for (const Series& series : all) {
    if (series.name.empty()) continue;
    svg += fmt::format("<circle cx=\"{:.1f}\" cy=\"35\" r=\"4\" fill=\"{}\"/>", at + 4,
                       colour_of(series.colour));
    svg += text_at(at + 11, 39, series.name, room, "");
    at += 16 + std::min(room, (static_cast<double>(series.name.size()) * letter_width) + 6);
  }
  return svg;
}

std::string draw_counts(const std::vector<std::vector<std::int64_t>>& counts, const Scale& x,
                        const Scale& y) {
  std::string svg;
  for (int row = 0; row < std::ssize(counts); ++row) {
    const double total = std::accumulate(counts[row].begin(), counts[row].end(), 0.0);
    for (int column = 0; column < std::ssize(counts[row]); ++column) {
      if (counts[row][column] == 0) continue;
      const double share = static_cast<double>(counts[row][column]) / total;
      svg += fmt::format(
          R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}" opacity="{:.2f}"/>)",
          x(column - 0.5), y(row + 0.5), x(1) - x(0), y(0) - y(1), colour_of(0), 0.06 + (0.5 * share));
      svg += text_at(x(column), y(row) + 4, std::to_string(counts[row][column]), 140,
                     counts.size() > 6 ? R"(text-anchor="middle" font-size="8")" : R"(text-anchor="middle")");
    }
  }
  return svg;
}

}  // namespace

std::string to_svg(const std::string& title, const std::vector<Panel>& panels) {
  const auto count = static_cast<int>(panels.size());
  const int across = count == 4 ? 2 : std::clamp(count, 1, 3);
  const int width = across * panel_width;
  const int height = heading_height + ((count + across - 1) / across * panel_height);
  std::string svg = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
      "font-family=\"sans-serif\" "
      "font-size=\"11\" fill=\"#222\" stroke-linecap=\"round\" stroke-linejoin=\"round\">\n<rect "
      "width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n",
      width, height);
  svg += text_at(12, 22, title, (width - 24) * 0.8, R"(font-size="14")");
  for (int i = 0; i < count; ++i) {
    const Panel& panel = panels[i];
    const Scale x(panel.x, panel.series, &Point::x, left, right);
    const Scale y(panel.y, panel.series, &Point::y, bottom, top);
    svg += fmt::format("<g transform=\"translate({} {})\">\n", i % across * panel_width,
                       heading_height + (i / across * panel_height));
    svg += draw_axes(panel, x, y) + draw_counts(panel.counts, x, y) + draw_legend(panel.series);
    for (const Series& series : panel.series) svg += draw_series(series, x, y);
    svg += "</g>\n";
  }
  return svg + "</svg>\n";
}

}  // namespace hingefit::chart
