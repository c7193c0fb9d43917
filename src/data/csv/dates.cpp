#include "data/csv/dates.hpp"

#include <array>
#include <chrono>

#include "data/csv/cursor.hpp"

namespace hingefit::csv {
namespace {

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
  if (!ahead.rest.empty()) ahead.skip_space();
  if (const std::string_view half = ahead.take({"am", "pm"}); !half.empty() && hour <= 12) {
    hour = (hour % 12) + (equals_lower(half, "pm") ? 12 : 0);
    cursor = ahead;
  }
  if (hour > 24) return std::nullopt;
  return (3600.0 * hour) + (60.0 * whole(minutes)) + seconds;
}

std::optional<double> take_zone(Cursor& cursor) {
  if (cursor.rest.empty()) return std::nullopt;
  Cursor ahead = cursor;
  ahead.skip_space();
  const bool is_named = ahead.skip({"z", "utc", "gmt"});
  const std::string_view sign = ahead.take({"+", "-"});
  const std::string_view digits = ahead.take_while(is_digit);
  if (sign.empty() ? !is_named || !digits.empty() : digits.empty()) return std::nullopt;
  const std::string_view minutes =
      ahead.skip({":"}) ? ahead.take_while(is_digit) : digits.substr(std::min<std::size_t>(2, digits.size()));
  cursor = ahead;
  return (sign == "-" ? -60 : 60) * ((60 * whole(digits.substr(0, 2))) + whole(minutes));
}

void skip_weekday(Cursor& cursor) {
  Cursor ahead = cursor;
  const std::string_view name = ahead.take_while(is_letter);
  const Words days{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
  const auto is_meant = [&](std::string_view day) { return equals_lower(name, day.substr(0, name.size())); };
  if (name.size() >= 3 && std::ranges::any_of(days, is_meant) && ahead.skip({", ", "., ", " "}))
    cursor = ahead;
}

// The three parts of a date in the order that it has them, and what parts the first two. A month alone gets
// its first day.
std::string_view take_parts(Cursor& cursor, std::array<std::string_view, 3>& parts) {
  const auto take_part = [&] {
    const std::string_view digits = cursor.take_while(is_digit);
    if (digits.empty()) return cursor.take_while(is_letter);
    if (digits.size() <= 2 && !cursor.rest.empty() && is_letter(cursor.rest[0]))
      cursor.skip({"st", "nd", "rd", "th"});
    return digits;
  };
  parts[0] = take_part();
  const std::string_view separator = cursor.take({"-", "/", ". ", ".", " "});
  if (parts[0].empty() || separator.empty()) return {};
  parts[1] = take_part();
  if (parts[1].empty()) return {};
  if (!cursor.rest.empty()) {
    parts[2] = cursor.skip({", ", separator, " "}) ? take_part() : "";
    return parts[2].empty() ? "" : separator;
  }
  // Such as 2024-01, 01/2024, May 2024 and May-24, but not 2024.01 or May 24.
  const bool is_joined = separator == "-" || separator == "/";
  const bool year_leads = is_digit(parts[0][0]) && parts[0].size() == 4;
  const std::string_view month = parts[year_leads ? 1 : 0];
  const std::string_view year = parts[year_leads ? 0 : 1];
  const bool is_month = is_letter(month[0]) ? year.size() == 4 || separator == "-"
                                            : is_joined && year.size() == 4 && month.size() == 2;
  parts = {year, month, "1"};
  if (year.size() != 4) std::swap(parts[0], parts[2]);
  return is_month ? "-" : "";
}

std::optional<Date> midnight_of(int year, int month, int day) {
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return Date{.seconds =
                  86'400.0 * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count())};
}

std::optional<Date> take_day(Cursor& cursor, DateOrder order, int first_year) {
  std::array<std::string_view, 3> parts;
  const std::string_view separator = take_parts(cursor, parts);
  if (separator.empty()) return std::nullopt;

  const bool has_name = is_letter(parts[0][0]) || is_letter(parts[1][0]);
  auto [day, month, year] = parts;
  if (is_digit(parts[0][0]) && parts[0].size() == 4) {
    std::swap(day, year);
  } else if (is_letter(parts[0][0]) ||
             (!has_name && separator[0] != '.' && order == DateOrder::month_first)) {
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
  const bool is_short = year.size() == 2;
  const int full_year =
      is_short ? first_year + ((whole(year) + 100 - (first_year % 100)) % 100) : whole(year);
  std::optional<Date> date = midnight_of(full_year, has_name ? month_named(month) : whole(month), whole(day));
  if (date && is_short) date->short_year = whole(year);
  return date;
}

// Large files are nearly always in this form, as 2024-01-31.
std::optional<Date> take_iso_day(Cursor& cursor) {
  const std::string_view text = cursor.rest;
  if (text.size() < 10 || text[4] != '-' || text[7] != '-' || (text.size() > 10 && is_digit(text[10])))
    return std::nullopt;
  for (const int place : {0, 1, 2, 3, 5, 6, 8, 9}) {
    if (!is_digit(text[place])) return std::nullopt;
  }
  const std::optional<Date> date =
      midnight_of(whole(text.substr(0, 4)), whole(text.substr(5, 2)), whole(text.substr(8, 2)));
  if (date) cursor.take_bytes(10);
  return date;
}

}  // namespace

std::optional<Date> parse_date(std::string_view cell, DateOrder order, int first_year) {
  Cursor cursor{cell};
  std::optional<Date> date = take_iso_day(cursor);
  if (!date) {
    skip_weekday(cursor);
    date = take_day(cursor, order, first_year);
  }
  if (date && cursor.skip({"t", " at ", " ", ", "})) {
    const auto time = take_time(cursor);
    if (!time) return std::nullopt;
    date->seconds += *time;
    date->has_time = true;
    date->zone = take_zone(cursor);
  }
  return cursor.rest.empty() ? date : std::nullopt;
}

std::optional<double> parse_time(std::string_view cell) {
  Cursor cursor{cell};
  const auto time = take_time(cursor);
  return cursor.rest.empty() ? time : std::nullopt;
}

std::optional<double> parse_zone(std::string_view text) {
  Cursor cursor{text};
  const auto zone = take_zone(cursor);
  return cursor.rest.empty() && std::abs(zone.value_or(0)) <= 86'400 ? zone : std::nullopt;
}

}  // namespace hingefit::csv
