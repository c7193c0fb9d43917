#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hingefit/text.hpp"  // IWYU pragma: export

namespace hingefit {

/// A user's text for a message: printable, in quotes, and cut short if it is long.
std::string quote(std::string_view text);
/// Printable text, cut with an ellipsis if it is wider than `columns` letters.
std::string shortened(std::string_view text, int columns);
/// "1 row", "2 rows".
std::string counted(std::int64_t count, std::string_view noun);

/// The one Unicode spelling (NFC) of this text, or nothing if it is not UTF-8.
std::optional<std::string> composed(std::string_view text);
/// Equal for texts that differ only in letter case or character width.
std::string folded(std::string_view text);

/// Also equal for texts that differ in a final full stop.
std::string loose_key(std::string_view text);

/// The value of a number written as in C, whatever the locale.
std::optional<double> plain_number(std::string_view text);
/// 1 for true or yes, and 0 for false or no, in any case.
std::optional<double> truth_value(std::string_view text);
/// The length in bytes of the currency sign that `text` starts with, or 0.
std::size_t currency_sign_length(std::string_view text);

}  // namespace hingefit
