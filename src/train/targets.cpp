#include "train/targets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"
#include "train/options.hpp"

namespace hingefit {
namespace {

constexpr std::size_t most_whole_numbers = 20;

// The different values of a target, or none unless they are a few whole numbers.
std::set<double> few_whole_numbers(const Table& table, const Column& target, Communicator* ranks) {
  constexpr double not_whole = 0.5;
  const MissingValues missing(table.missing);
  const WeightlessRows weightless(table, Rules::current);
  const RowRange own = own_part(ranks, {.first = 0, .count = table.rows});
  std::vector<double> found;
  for (std::int64_t row = own.first; row < own.first + own.count && found.size() <= most_whole_numbers;
       ++row) {
    const double value = target.cells[row];
    if (missing.contains(value) || weightless.contains(row) || std::ranges::count(found, value) > 0) continue;
    const bool is_whole = value == std::floor(value);
    found.push_back(is_whole ? value : not_whole);
    if (!is_whole) break;
  }
  found = joined(ranks, std::move(found));
  const std::set values(found.begin(), found.end());
  return values.size() > most_whole_numbers || values.contains(not_whole) ? std::set<double>() : values;
}

// In the fewest digits that give the cell's value.
std::string spelling_of(double value, const Column& column) {
  return column.cells.doubles ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
}

// Such as 99, -999, 8888, 999.9, -9998, 1e30 and the ends of the integer types.
bool looks_like_a_code(double value, const Column& column) {
  constexpr std::array integer_limits{255.0,      32767.0, 32768.0,    65535.0,
                                      0x1p31 - 1, 0x1p31,  0x1p32 - 1, 0x1p32};
  const double size = std::abs(value);
  if (size >= 1e18 || std::ranges::count(integer_limits, size) > 0) return true;
  std::string digits = spelling_of(size, column);
  std::erase(digits, '.');
  if (digits.starts_with("99")) digits.back() = '9';
  return digits.size() >= 2 && digits.find_first_not_of(digits[0]) == digits.npos;
}

bool is_negative_whole(double value) { return value < 0 && value == std::floor(value); }

std::optional<std::pair<double, std::int64_t>> find_code(const ValueRange& all, const BoundColumn& target,
                                                         const EncodedRows& rows) {
  const auto is_code = [&](double value) { return looks_like_a_code(value, target.column()); };
  if (!is_code(all.low) && !is_code(all.high) && !is_negative_whole(all.low)) return std::nullopt;
  // There may be several codes, so the real values are those that look like none.
  std::map<double, std::int64_t> suspects{{all.low, 0}};
  ValueRange real{.low = INFINITY, .high = -INFINITY};
  for (std::int64_t row = 0; row < rows.shape().rows; ++row) {
    const double value = target[rows.table_row(row)];
    if (real.distance_to(value) == 0) continue;
    if (is_code(value) || (value == all.low && is_negative_whole(value))) {
      ++suspects[value];
    } else {
      real = {std::min(real.low, value), std::max(real.high, value)};
    }
  }
  if (!(real.span() > 0)) return std::nullopt;
  for (const auto& [value, count] : suspects) {
    const bool is_far = real.distance_to(value) > real.span();
    const bool is_the_only_negative = value < 0 && real.low >= 0;
    const bool is_telling =
        is_code(value) ? is_far || (is_the_only_negative && value <= -99) : is_far && is_the_only_negative;
    if (count > 1 && is_telling) return std::pair(value, count);
  }
  return std::nullopt;
}

}  // namespace

TaskChoice choose_task(const Table& table, const TrainOptions& options, Communicator* ranks) {
  if (const auto task = requested_task(options)) return {.task = *task};
  const std::vector<int> targets = table.with_role(ColumnRole::target);
  const auto is_category = [&](int i) { return table.columns[i].kind == ColumnKind::category; };
  if (std::ranges::any_of(targets, is_category)) return {.task = Task::classification};
  if (options.loss || targets.size() != 1 || table.on_demand || table.image)
    return {.task = Task::regression};
  const Column& target = table.columns[targets.front()];
  if (target.kind != ColumnKind::number) return {.task = Task::regression};
  const std::set<double> values = few_whole_numbers(table, target, ranks);
  if (values == std::set{0.0, 1.0} && table.rows > 2) return {.task = Task::classification};
  return {.task = Task::regression, .whole_numbers = values.size() > 1 ? static_cast<int>(values.size()) : 0};
}

TaskChoice choose_task(const Dataset& data, const TrainOptions& options) {
  return choose_task(data.table(), options, nullptr);
}

void refuse_missing_codes(const Schema& schema, const Table& table, const EncodedRows& rows) {
  for (std::size_t i = 0; i < schema.targets.size(); ++i) {
    const BoundColumn& target = rows.binding().targets[i];
    const auto& range = schema.targets[i].range;
    const auto code = range ? find_code(*range, target, rows) : std::nullopt;
    if (!code) continue;
    throw InputError(fmt::format(
        "{0}: the target {1} is {2} in {3}, far from its other values; pass --missing {2} if that means "
        "missing, or --loss mse if it is real",
        table.source, quote(target.column().name), spelling_of(code->first, target.column()),
        counted(code->second, "row")));
  }
}

}  // namespace hingefit
