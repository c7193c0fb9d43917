#include "io/csv/cells.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <initializer_list>
#include <memory>

namespace hingefit::csv {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }

bool is_one_of(std::string_view cell, Words words) {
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

std::optional<double> parse_plain(std::string_view text, char decimal_mark) {
  double value = 0;
  const char* end = std::to_address(text.end());
  const fast_float::parse_options format{fast_float::chars_format::general, decimal_mark};
  const auto [after, error] =
      fast_float::from_chars_advanced(std::to_address(text.begin()), end, value, format);
  if (error == std::errc::invalid_argument || after != end) return std::nullopt;
  return value;
}

/// Digits in groups, a fraction and an exponent.
std::optional<double> take_magnitude(Cursor& cursor, char decimal_mark) {
  std::string plain(cursor.take_while(is_digit));
  if (!plain.empty() && plain.size() <= 3 && plain[0] != '0') {
    for (Cursor ahead = cursor;
         ahead.skip({decimal_mark == '.' ? "," : ".", "'", "\u2019"}) || ahead.skip_space();) {
      const std::string_view group = ahead.take_while(is_digit);
      if (group.size() != 3) break;
      plain += group;
      cursor = ahead;
    }
  }
  if (cursor.skip({{&decimal_mark, 1}})) plain.append(".").append(cursor.take_while(is_digit));
  if (Cursor ahead = cursor; ahead.skip({"e+", "e-", "e", "d+", "d-"})) {  // Fortran writes D.
    const bool is_negative = cursor.rest.substr(1).starts_with('-');
    if (const std::string_view digits = ahead.take_while(is_digit); !digits.empty()) {
      plain.append(is_negative ? "e-" : "e").append(digits);
      cursor = ahead;
    }
  }
  return parse_plain(plain, '.');
}

bool is_unit(std::string_view text, bool follows_space) {
  const auto fits = [&](char c) {
    return is_letter(c) || (c & 0x80) != 0 || c == '%' || c == '$' || c == '/';
  };
  if (text.empty() || text.size() > 16 || text[0] == '/' || !fits(text[0])) return false;
  // Such as m2, but not the identifier 3f2.
  if (follows_space && text.size() > 1 && is_digit(text.back())) text.remove_suffix(1);
  return std::ranges::all_of(text, fits);
}

int whole(std::string_view digits) {
  int value = 0;
  for (const char c : digits.substr(0, 4)) value = (10 * value) + (c - '0');
  return value;
}

/// From 1, or 0 if it names no month.
int month_named(std::string_view name) {
  static constexpr std::array<std::string_view, 12> months{"january",   "february", "march",    "april",
                                                           "may",       "june",     "july",     "august",
                                                           "september", "october",  "november", "december"};
  const auto* found = std::ranges::find_if(months, [&](std::string_view month) {
    return name.size() >= 3 && equals_lower(name, month.substr(0, name.size()));
  });
  return found == months.end() ? 0 : static_cast<int>(found - months.begin()) + 1;
}

std::optional<double> take_time(Cursor& cursor) {
  const std::string_view hour_digits = cursor.take_while(is_digit);
  const std::string_view minutes = cursor.skip({":"}) ? cursor.take_while(is_digit) : "";
  if (hour_digits.empty() || hour_digits.size() > 2 || minutes.size() != 2 || whole(minutes) > 59)
    return std::nullopt;
  double seconds = 0;
  if (cursor.skip({":"})) {
    const std::string_view digits = cursor.take_while(is_digit);
    if (digits.size() != 2 || whole(digits) > 60) return std::nullopt;
    seconds = whole(digits);
    if (const std::string_view fraction = cursor.rest; cursor.skip({".", ","})) {
      seconds +=
          parse_plain(fraction.substr(0, 1 + cursor.take_while(is_digit).size()), fraction[0]).value_or(0);
    }
  }
  int hour = whole(hour_digits);
  Cursor ahead = cursor;
  ahead.skip_space();
  if (const std::string_view half = ahead.take({"am", "pm"}); !half.empty() && hour <= 12) {
    hour = (hour % 12) + (equals_lower(half, "pm") ? 12 : 0);
    cursor = ahead;
  }
  if (hour > 24) return std::nullopt;
  return (3600.0 * hour) + (60.0 * whole(minutes)) + seconds;
}

/// Seconds ahead of UTC.
double take_zone(Cursor& cursor) {
  if (cursor.rest.empty()) return 0;
  cursor.skip_space();
  cursor.skip({"z", "utc", "gmt"});
  const std::string_view sign = cursor.take({"+", "-"});
  if (sign.empty()) return 0;
  const std::string_view digits = cursor.take_while(is_digit);
  const std::string_view minutes = cursor.skip({":"})
                                       ? cursor.take_while(is_digit)
                                       : digits.substr(std::min<std::size_t>(2, digits.size()));
  return (sign == "+" ? 60 : -60) * ((60 * whole(digits.substr(0, 2))) + whole(minutes));
}

/// Days since the start of 1970.
std::optional<int> take_day(Cursor& cursor, DateOrder order) {
  const auto take_part = [&] {
    const std::string_view digits = cursor.take_while(is_digit);
    return digits.empty() ? cursor.take_while(is_letter) : digits;
  };
  std::array<std::string_view, 3> parts{take_part()};
  const std::string_view separator = cursor.take({"-", "/", ".", " "});
  if (parts[0].empty() || separator.empty()) return std::nullopt;
  parts[1] = take_part();
  const bool is_month =
      cursor.rest.empty() && separator == "-" && parts[0].size() == 4 && parts[1].size() == 2;
  parts[2] = is_month ? "1" : cursor.skip({", ", separator}) ? take_part() : "";
  if (parts[1].empty() || parts[2].empty()) return std::nullopt;

  const bool has_name = is_letter(parts[0][0]) || is_letter(parts[1][0]);
  auto [day, month, year] = parts;
  if (is_digit(parts[0][0]) && parts[0].size() == 4) {
    std::swap(day, year);
  } else if (is_letter(parts[0][0]) || (!has_name && separator != "." && order == DateOrder::month_first)) {
    std::swap(day, month);
  }
  // Neither 1 2 2024 nor the version 1.2.10 is a date.
  if (!has_name &&
      (separator == " " || (separator == "." && year.size() == 2 && day.size() + month.size() < 4)))
    return std::nullopt;
  if (!is_digit(day[0]) || !is_digit(year[0]) || day.size() > 2 || (year.size() != 2 && year.size() != 4) ||
      (!has_name && month.size() > 2)) {
    return std::nullopt;
  }
  const int century = whole(year) < 69 ? 2000 : 1900;
  const auto date = std::chrono::year(whole(year) + (year.size() == 2 ? century : 0)) /
                    (has_name ? month_named(month) : whole(month)) / whole(day);
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

}  // namespace

bool equals_lower(std::string_view text, std::string_view lower_text) {
  return std::ranges::equal(text, lower_text, {}, lower);
}

std::optional<Number> parse_number(std::string_view cell, char decimal_mark) {
  if (const auto value = parse_plain(cell, decimal_mark)) return Number{.value = *value};
  const bool in_brackets = cell.starts_with('(') && cell.ends_with(')');
  Cursor cursor{in_brackets ? cell.substr(1, cell.size() - 2) : cell};
  bool negative = in_brackets || (!cursor.skip({"+"}) && cursor.skip_minus());
  std::string_view unit = cursor.take({"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9"});
  if (!unit.empty()) cursor.skip_space();
  negative = negative || (!unit.empty() && cursor.skip_minus());

  const auto magnitude = take_magnitude(cursor, decimal_mark);
  if (!magnitude) return std::nullopt;
  negative = negative || cursor.skip_minus();
  const bool has_space = cursor.skip_space();
  if (!cursor.rest.empty()) {
    if (!unit.empty() || !is_unit(cursor.rest, has_space)) return std::nullopt;
    unit = cursor.rest;
  }
  return Number{.value = negative ? -*magnitude : *magnitude, .unit = unit};
}

std::optional<double> parse_date(std::string_view cell, DateOrder order) {
  Cursor cursor{cell};
  const auto day = take_day(cursor, order);
  if (!day) return std::nullopt;
  double seconds = 86'400.0 * *day;
  if (cursor.skip({"t", " ", ", "})) {
    const auto time = take_time(cursor);
    if (!time) return std::nullopt;
    seconds += *time - take_zone(cursor);
  }
  return cursor.rest.empty() ? std::optional(seconds) : std::nullopt;
}

std::optional<double> parse_time(std::string_view cell) {
  Cursor cursor{cell};
  const auto time = take_time(cursor);
  return cursor.rest.empty() ? time : std::nullopt;
}

bool is_value(std::string_view cell) {
  return parse_number(cell, '.') || parse_number(cell, ',') || parse_time(cell) ||
         parse_date(cell, DateOrder::day_first) || parse_date(cell, DateOrder::month_first);
}

bool is_missing(std::string_view cell, std::span<const std::string> own_spellings) {
  if (cell.empty() || std::ranges::find(own_spellings, cell) != own_spellings.end()) return true;
  if (is_digit(cell[0])) return false;
  // In other cases these are labels, such as Na for sodium.
  constexpr std::array spellings{"NA",   "N/A",  "n/a",  "NaN", "nan", "NULL",
                                 "null", "#N/A", "<NA>", "\\N", "?"};
  return std::ranges::any_of(spellings, [&](std::string_view spelling) { return cell == spelling; });
}

bool is_placeholder(std::string_view cell) {
  if (cell.empty() || is_digit(cell.back())) return false;
  return is_one_of(cell, {"na",     "n/a",     "n.a.",    "nan",   "-nan",  "nat",    "null",
                          "none",   "nil",     "missing", "-",     "--",    ".",      "\u2013",
                          "\u2014", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"});
}

}  // namespace hingefit::csv
