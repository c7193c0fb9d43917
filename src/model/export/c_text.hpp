#pragma once

// Values as C source. An @ stands for the header's name.

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <vector>

namespace hingefit::c_text {

inline std::string literal(double value) {
  if (std::isinf(value)) return value > 0 ? "HUGE_VAL" : "-HUGE_VAL";
  std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}
inline std::string literal(float value) { return fmt::format("{:.8e}f", value); }

inline std::string literal(std::int64_t value) { return fmt::to_string(value); }

/// Whatever could end the string, or start a trigraph or a comment, is escaped. So is the @ of our own text.
inline std::string literal(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char byte : text) {
    const bool is_safe = byte >= ' ' && byte <= '~' &&
                         std::string_view("\"\\?@*").find(static_cast<char>(byte)) == std::string_view::npos;
    quoted += is_safe ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return quoted + '"';
}

template <class T>
std::string table(std::string_view type, std::string_view name, const std::vector<T>& values) {
  std::string text = fmt::format("  static {} {}[{}] = {{", type, name, values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    text += i % 6 == 0 ? "\n      " : " ";
    text += literal(values[i]) + ',';
  }
  return text + "};\n";
}

}  // namespace hingefit::c_text
