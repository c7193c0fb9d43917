#include "data/csv/cells.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "data/csv/cursor.hpp"
#include "data/csv/dates.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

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

/// A sign with up to three capitals before it, such as R$, or one of the commonest codes.
std::string_view take_currency(Cursor& cursor) {
  const std::string_view letters = Cursor(cursor).take_while(is_letter);
  if (letters.size() > 3) return {};
  if (const std::size_t sign = currency_sign_length(cursor.rest.substr(letters.size())))
    return cursor.take_bytes(letters.size() + sign);
  constexpr std::array codes{"USD", "EUR", "GBP", "JPY", "CNY", "CHF", "CAD", "AUD",
                             "NZD", "INR", "BRL", "MXN", "SEK", "NOK", "DKK", "PLN",
                             "ZAR", "SGD", "HKD", "kr",  "Rs",  "Rp",  "RM"};
  const bool is_code =
      std::ranges::count(codes, letters) > 0 && Cursor{cursor.rest.substr(letters.size())}.skip_space();
  return is_code ? cursor.take_bytes(letters.size()) : "";
}

void skip_spaces(Cursor& cursor) {
  while (cursor.skip_space()) {
  }
}

}  // namespace

std::optional<double> parse_plain(std::string_view text, char decimal_mark) {
  double value = 0;
  const char* end = std::to_address(text.end());
  const fast_float::parse_options format{fast_float::chars_format::general, decimal_mark};
  const auto [after, error] =
      fast_float::from_chars_advanced(std::to_address(text.begin()), end, value, format);
  if (error == std::errc::invalid_argument || after != end) return std::nullopt;
  return value;
}

std::optional<Number> parse_number(std::string_view cell, char decimal_mark) {
  if (const auto value = parse_plain(cell, decimal_mark)) return Number{.value = *value};
  const bool in_brackets = cell.ends_with(')');
  Cursor cursor{cell.substr(0, cell.size() - (in_brackets ? 1 : 0))};
  bool is_open = in_brackets && cursor.skip({"("});
  bool negative = !cursor.skip({"+"}) && cursor.skip_minus();
  if (negative && cursor.skip_space()) {
    skip_spaces(cursor);
    const std::string_view unit = take_currency(cursor);
    return !unit.empty() && cursor.rest.empty() ? std::optional(Number{.unit = unit}) : std::nullopt;
  }
  std::string_view unit = take_currency(cursor);
  if (!unit.empty()) {
    skip_spaces(cursor);
    // As an accountant writes 0.
    if (cursor.rest == "-") return Number{.unit = unit};
    is_open = is_open || (in_brackets && cursor.skip({"("}));
    negative = negative || cursor.skip_minus();
  }
  const auto magnitude = is_open == in_brackets ? take_magnitude(cursor, decimal_mark) : std::nullopt;
  if (!magnitude) return std::nullopt;
  negative = negative || in_brackets || cursor.skip_minus();
  const bool has_space = cursor.skip_space();
  if (!cursor.rest.empty()) {
    if (!unit.empty() || !is_unit(cursor.rest, has_space)) return std::nullopt;
    unit = cursor.rest;
  }
  return Number{.value = negative ? -*magnitude : *magnitude, .unit = unit};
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
