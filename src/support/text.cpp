#include "support/text.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>

namespace hingefit {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::optional<std::string> normalized(std::string_view text, int options) {
  if (text.empty()) return "";
  utf8proc_uint8_t* result = nullptr;
  const auto size =
      utf8proc_map(bytes_of(text), std::ssize(text), &result,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(result), size);
}

std::string spell_out_controls(std::string_view text, std::string_view except) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
    const std::string_view character = text.substr(0, std::max<std::ptrdiff_t>(length, 1));
    if (length > 0 &&
        (utf8proc_category(code) != UTF8PROC_CATEGORY_CC || except.find(text[0]) != except.npos)) {
      result += character;
    } else {
      for (const char byte : character) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    text.remove_prefix(character.size());
  }
  return result;
}

bool is_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == text.npos) return false;
  if (text[first] == '=' || text[first] == '@') return true;
  if (text[first] != '+' && text[first] != '-') return false;
  // A sign alone, or before a number with either decimal mark, calls nothing.
  std::string number(text.substr(first + 1));
  std::ranges::replace(number, ',', '.');
  return !number.empty() && !std::isfinite(plain_number(number).value_or(NAN));
}

}  // namespace

std::string printable(std::string_view text) { return spell_out_controls(text, ""); }

std::string csv_cell(std::string_view text) {
  std::string cell = is_formula(text) ? "'" : "";
  cell += spell_out_controls(text, "\t\r\n");
  // Some spreadsheets split at semicolons and tabs too, which would start a new cell.
  if (cell.find_first_of(",;\"\t\r\n") == cell.npos && !cell.starts_with(' ') && !cell.ends_with(' '))
    return cell;
  std::string result = "\"";
  for (const char c : cell) result.append(c == '"' ? 2 : 1, c);
  return result + '"';
}

std::string quote(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 60);
  while (length > 56 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return fmt::format("\"{}{}\"", printable(text.substr(0, length)), length < text.size() ? "..." : "");
}

std::string shortened(std::string_view text, int columns) {
  std::size_t kept = 0;
  int width = 0;
  for (std::size_t at = 0; at < text.size();) {
    utf8proc_int32_t code = 0;
    at += std::max<std::ptrdiff_t>(
        utf8proc_iterate(bytes_of(text.substr(at)), std::ssize(text.substr(at)), &code), 1);
    width += utf8proc_charwidth(std::max(code, 0));
    if (width > columns) return std::string(text.substr(0, kept)) + "\u2026";
    if (width < columns) kept = at;
  }
  return std::string(text);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<std::string> composed(std::string_view text) { return normalized(text, 0); }

std::string folded(std::string_view text) {
  return normalized(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD).value_or(std::string(text));
}

std::string loose_key(std::string_view text) {
  return folded(text.size() > 1 && text.ends_with('.') ? text.substr(0, text.size() - 1) : text);
}

std::optional<double> plain_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<double> truth_value(std::string_view text) {
  const std::string word = text.size() <= 5 ? folded(text) : "";
  if (word == "true" || word == "yes") return 1;
  if (word == "false" || word == "no") return 0;
  return std::nullopt;
}

std::size_t currency_sign_length(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto length = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
  return length > 0 && utf8proc_category(code) == UTF8PROC_CATEGORY_SC ? length : 0;
}

}  // namespace hingefit
