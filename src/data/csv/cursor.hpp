#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace hingefit::csv {

using Words = std::initializer_list<std::string_view>;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
inline bool is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }

/// Compares ASCII letters in either case with `lower_text`.
inline bool equals_lower(std::string_view text, std::string_view lower_text) {
  return std::ranges::equal(text, lower_text, {}, lower);
}

inline bool is_one_of(std::string_view cell, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return equals_lower(cell, word); });
}

/// Takes pieces off the front of a cell.
struct Cursor {
  std::string_view rest;

  /// The word that was there, or an empty one.
  [[gnu::always_inline]] std::string_view take(Words words) {
    for (const std::string_view word : words) {
      if (equals_lower(rest.substr(0, word.size()), word)) return take_bytes(word.size());
    }
    return {};
  }
  [[gnu::always_inline]] bool skip(Words words) { return !take(words).empty(); }
  [[gnu::always_inline]] std::string_view take_while(bool (*wanted)(char)) {
    std::size_t count = 0;
    while (count < rest.size() && wanted(rest[count])) ++count;
    return take_bytes(count);
  }
  std::string_view take_bytes(std::size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  bool skip_space() { return skip({" ", "\u00a0", "\u202f", "\u2009"}); }
  bool skip_minus() { return skip({"-", "\u2212", "\u2013"}); }
};

/// Digits, a decimal mark and an exponent, and nothing else.
std::optional<double> parse_plain(std::string_view text, char decimal_mark);

}  // namespace hingefit::csv
