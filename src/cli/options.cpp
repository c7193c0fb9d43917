#include "options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace hingefit::cli {
namespace {

[[noreturn]] void refuse(const std::string& text, std::string_view wanted) {
  throw OptionError(fmt::format("\"{}\" is not {}", printable(text), wanted));
}

template <class T>
bool read_all(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

template <class T>
void parse_whole(const std::string& text, T& value) {
  if (read_all(text, value)) return;
  // Such as 1e6.
  double real = 0;
  constexpr auto least = std::numeric_limits<T>::min();
  constexpr auto most = std::numeric_limits<T>::max();
  if (!read_all(text, real) || real != std::floor(real)) refuse(text, "a whole number");
  if (real <= static_cast<double>(least) || real >= static_cast<double>(most))
    refuse(text, fmt::format("from {} to {}", least, most));
  value = static_cast<T>(real);
}

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> items(1);
  for (const char c : list) {
    if (c == ',') {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

void add_missing(const std::string& list, std::vector<std::string>& spellings) {
  const std::vector<std::string> items = split(list);
  std::int64_t whole = 0;
  std::uint64_t fraction = 0;
  if (items.size() == 2 && read_all(items[0], whole) && read_all(items[1], fraction)) {
    throw OptionError(fmt::format("{0},{1} may be one number or two; write {0}.{1}, or give the option twice",
                                  items[0], items[1]));
  }
  spellings.insert(spellings.end(), items.begin(), items.end());
}

char character_named(const std::string& text) {
  constexpr std::array names{"comma", "semicolon", "tab", "space", "bar", "point"};
  if (text == "\\t") return '\t';
  return text.size() == 1 ? text[0] : std::string_view(",;\t |.")[index_among(text, names)];
}

}  // namespace

void parse(const std::string& text, std::string& value) { value = text; }
void parse(const std::string& text, int& value) { parse_whole(text, value); }
void parse(const std::string& text, std::int64_t& value) { parse_whole(text, value); }
void parse(const std::string& text, std::uint64_t& value) { parse_whole(text, value); }
void parse(const std::string& text, Device& value) { value = Device::parse(text); }
void parse(const std::string& text, std::vector<std::string>& values) { values.push_back(text); }

void parse(const std::string& text, std::vector<double>& values) {
  values.clear();
  for (const std::string& item : split(text)) parse(item, values.emplace_back());
}

void parse(const std::string& text, std::vector<ParameterGroup>& groups) {
  constexpr const char* form = "a name and its settings, such as biases:weight-decay=0,learning-rate=0.01";
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) refuse(text, form);
  ParameterGroup& group = groups.emplace_back(ParameterGroup{.parameters = text.substr(0, colon)});
  for (const std::string& setting : split(text.substr(colon + 1))) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) refuse(text, form);
    const bool is_rate =
        index_among(setting.substr(0, equals), std::array{"learning-rate", "weight-decay"}) == 0;
    parse(setting.substr(equals + 1), is_rate ? group.learning_rate : group.weight_decay);
  }
}

void parse(const std::string& text, EncodedColumns& value) {
  InputEncoding& encoding = value.encoding;
  const std::size_t colon = text.find(':');
  parse(text.substr(0, colon), encoding.kind);
  if (colon == std::string::npos) return;
  for (const std::string& item : split(text.substr(colon + 1))) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos) {
      value.columns.push_back(item);
      continue;
    }
    const std::string name = item.substr(0, equals);
    const std::string setting = item.substr(equals + 1);
    const std::array counts{&encoding.levels, &encoding.features, &encoding.table_bits, &encoding.coarsest};
    const std::size_t index = index_among(name, std::array{"levels", "features", "table-bits", "coarsest",
                                                           "finest", "interpolation", "frequency"});
    if (index < counts.size()) parse(setting, *counts.at(index));
    if (name == "finest") parse(setting, encoding.finest);
    if (name == "interpolation") parse(setting, encoding.interpolation);
    if (name == "frequency") parse(setting, encoding.frequency);
  }
}

void parse(const std::string& text, std::vector<EncodedColumns>& values) {
  parse(text, values.emplace_back());
}

void parse(const std::string& text, ImageSize& value) {
  const std::size_t by = text.find('x');
  if (by == std::string::npos) refuse(text, "a size such as 640x480");
  parse(text.substr(0, by), value.width);
  parse(text.substr(by + 1), value.height);
}

void parse(const std::string& text, std::filesystem::path& value) {
  if (text.empty()) refuse(text, "a path");
  value = text;
}

void parse(const std::string& text, double& value) {
  if (!read_all(text, value) || !std::isfinite(value)) refuse(text, "a number");
}

void parse(const std::string& text, std::vector<int>& values) {
  for (const std::string& item : split(text)) parse(item, values.emplace_back());
}

std::string alternatives(std::span<const char* const> names) {
  return fmt::format("{} or {}", fmt::join(names.first(names.size() - 1), ", "), names.back());
}

std::size_t index_among(const std::string& text, std::span<const char* const> names) {
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) refuse(text, alternatives(names));
  return found - names.begin();
}

Option& Options::custom(std::string name, std::string value_name, std::string help,
                        std::function<void(const std::string&)> set) {
  return options_.emplace_back(Option{.name = std::move(name),
                                      .value_name = std::move(value_name),
                                      .help = std::move(help),
                                      .group = group_,
                                      .set = std::move(set)});
}

void Options::add_json(bool& json) { flag("--json", "Print the result as one JSON object", json); }

void Options::add_reading(DataOptions& data) {
  group("Reading (what is not given is worked out from the file)");
  custom("--missing", "TEXTS", "Further spellings of a missing value, such as -999",
         [&data](const std::string& text) { add_missing(text, data.missing); })
      .repeats = true;
  flag("--header", "The first row names the columns", data.header);
  flag("--no-header", "The first row is data", data.header, false);
  add("--skip-lines", "N", "Lines to pass over at the top of the file", data.skip_lines);
  custom("--delimiter", "NAME", "Between cells: comma, semicolon, tab, space, bar or any one character",
         [&data](const std::string& text) { data.delimiter = character_named(text); });
  custom("--decimal", "NAME", "The decimal mark: point or comma",
         [&data](const std::string& text) { data.decimal_mark = character_named(text); });
  choice<DateOrder>("--date-order", "Of dates such as 01/02/2024", data.date_order);
  add("--time-zone", "OFFSET", "Of times that name no zone, where others do: UTC, or such as +01:00",
      data.time_zone);
  add("--charset", "NAME", "Of text that is not Unicode, such as windows-1250", data.charset);
}

void Options::add_synthetic(SyntheticOptions& synthetic, bool* given) {
  const auto setter = [given](auto& field) {
    return [given, &field](const std::string& text) {
      parse(text, field);
      if (given != nullptr) *given = true;
    };
  };
  custom("--inputs", "N", "By default 1 for zigzag and sine, 10 for friedman, and otherwise 8",
         setter(synthetic.inputs));
  custom("--noise", "X",
         "The deviation of what is added to the target, or the share of classes flipped (default 0)",
         setter(synthetic.noise));
}

void Options::add_compute(Compute& compute) {
  group("Hardware");
  add("--device", "NAME", "auto, cpu, cuda, cuda:N or reference", compute.device);
  choice<Precision>("--precision", "The least that an engine may use (default fp32)", compute.precision);
  add("--engine", "NAME", "Force one engine", compute.engine);
  add("--threads", "N", "The most CPU threads to use (default: one per core)", compute.threads);
  add("--tuning", "LIST", "Override the engine's plan, as name=value,name=value", compute.tuning);
}

}  // namespace hingefit::cli
