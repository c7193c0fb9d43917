#include "core/census.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/binding.hpp"
#include "core/ranks.hpp"

namespace hingefit {
namespace {

constexpr std::size_t block_rows = 256;

using Block = std::span<const std::int64_t>;

std::vector<Tally> empty_tallies(const Table& table, Task task) {
  std::vector<Tally> tallies;
  for (const int i : table.with_role(ColumnRole::target))
    tallies.push_back({.position = i, .as_labels = task == Task::classification});
  for (const int i : table.with_role(ColumnRole::input))
    tallies.push_back({.position = i, .as_labels = table.columns[i].kind == ColumnKind::category});
  for (const int i : table.with_role(ColumnRole::weight)) tallies.push_back({.position = i});
  return tallies;
}

// Gives the rows that have every target. A block goes through every column, so that row-major data is read
// from memory once.
void for_each_block(const Table& table, math::RowRange rows, const std::function<void(Block)>& use) {
  const std::vector<int> targets = table.with_role(ColumnRole::target);
  const MissingValues missing(table.missing);
  std::vector<std::int64_t> block;
  for (std::int64_t row = rows.first, end = row + rows.count; row < end; ++row) {
    const auto lacks = [&](int i) {
      const Column& target = table.columns[i];
      return target.labels.empty() ? missing.contains(target.cells[row]) : std::isnan(target.cells[row]);
    };
    if (std::ranges::none_of(targets, lacks)) block.push_back(row);
    if (block.size() < block_rows && row + 1 < end) continue;
    use(block);
    block.clear();
  }
}

// One column's values in a block, without those that are missing.
class Values {
 public:
  explicit Values(const Table& table) : table_(table), missing_(table.missing) {}

  /// Calls `found(row, value)` or `lacking(values_so_far)` for each row.
  std::span<const double> read(const Column& column, Block rows, const auto& found, const auto& lacking) {
    const Cells cells = column.cells;
    const bool has_sentinels = column.labels.empty() && !missing_.only_nan();
    std::size_t count = 0;
    for (const std::int64_t row : rows) {
      const double value = cells[row];
      const bool is_sentinel = has_sentinels && missing_.contains(value);
      if (!is_sentinel && std::abs(value) <= max_magnitude) {
        values_[count++] = value;
        found(row, value);
      } else {
        if (!is_sentinel) check_magnitude(table_, column, row, value);
        lacking(count);
      }
    }
    return std::span(values_).first(count);
  }

 private:
  const Table& table_;
  MissingValues missing_;
  std::array<double, block_rows> values_{};
};

// The halves of a wide product, folded as in XXH3. It is cheap enough to take of every value.
std::uint64_t hash_of(double value, std::uint64_t row) {
  const __uint128_t product =
      static_cast<__uint128_t>(std::bit_cast<std::uint64_t>(value) ^ 0xBE4BA423396CFEB8) *
      (((2 * row) + 1) * 0x9E3779B97F4A7C15);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

void count_block(Tally& tally, const Column& column, Block rows, Values& values) {
  std::uint64_t digest = 0;
  const auto add_to_digest = [&](std::int64_t row, double value) { digest += hash_of(value, row); };
  const std::span present = values.read(column, rows, add_to_digest, [](std::size_t) {});
  tally.digest += digest;
  tally.present += std::ssize(present);
  if (!tally.as_labels) {
    tally.values.add(present, column.kind);
  } else if (std::ssize(tally.counts) <= max_labels) {
    for (const double value : present) ++tally.counts[value];
  }
}

void combine(Census& census, const Table& table, Communicator* ranks) {
  struct Part {
    ValueTally values;
    std::int64_t present;
    std::uint64_t digest;
  };
  struct Label {
    std::size_t tally;
    double value;
    std::int64_t count;
  };
  std::vector<Tally>& tallies = census.tallies;
  std::vector<Part> parts;
  std::vector<Label> labels;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    parts.push_back(
        {.values = tallies[i].values, .present = tallies[i].present, .digest = tallies[i].digest});
    for (const auto& [value, count] : tallies[i].counts) labels.push_back({i, value, count});
    tallies[i] = {.position = tallies[i].position, .as_labels = tallies[i].as_labels};
  }
  for (std::size_t i = 0; const Part& part : joined(ranks, std::move(parts))) {
    Tally& tally = tallies[i++ % tallies.size()];
    tally.values.add(part.values, table.columns[tally.position].kind);
    tally.present += part.present;
    tally.digest += part.digest;
  }
  for (const Label& label : joined(ranks, std::move(labels)))
    tallies[label.tally].counts[label.value] += label.count;
  census.rows = summed(ranks, std::vector{census.rows}).front();
}

// Until a flag is set, any one date can stand for all that came before.
void compare_dates(ValueTally& tally, double date, double other) {
  tally.hour_varies |= std::fmod(date - other, seconds_per_day) != 0;
  tally.weekday_varies |= std::fmod(date - other, 7 * seconds_per_day) != 0;
}

}  // namespace

void ValueTally::add(std::span<const double> block, ColumnKind kind) {
  if (kind != ColumnKind::number) {
    for (const double value : block)
      compare_dates(*this, value, moments.count() > 0 ? moments.low() : block[0]);
  }
  moments.add(block);
}

void ValueTally::add(const ValueTally& other, ColumnKind kind) {
  if (kind != ColumnKind::number && moments.count() > 0 && other.moments.count() > 0)
    compare_dates(*this, moments.low(), other.moments.low());
  hour_varies |= other.hour_varies;
  weekday_varies |= other.weekday_varies;
  moments.add(other.moments);
}

std::uint64_t Census::digest() const {
  std::uint64_t digest = 0;
  for (const Tally& tally : tallies)
    digest = XXH3_64bits_withSeed(&tally.digest, sizeof tally.digest, digest);
  return digest;
}

Census take_census(const Table& table, Task task, Communicator* ranks) {
  Census census{.tallies = empty_tallies(table, task)};
  Values values(table);
  read_own_part(ranks, table.rows, [&](math::RowRange own) {
    for_each_block(table, own, [&](Block rows) {
      for (Tally& tally : census.tallies) count_block(tally, table.columns[tally.position], rows, values);
      census.rows += std::ssize(rows);
    });
  });
  if (ranks != nullptr) combine(census, table, ranks);
  return census;
}

std::uint64_t chained_digest(const Table& table) {
  const std::vector<Tally> tallies = empty_tallies(table, Task::regression);
  Values values(table);
  std::uint64_t digest = 0;
  const auto note_gap = [&](std::size_t count) {
    digest = XXH3_64bits_withSeed(&count, sizeof count, digest);
  };
  for_each_block(table, {.first = 0, .count = table.rows}, [&](Block rows) {
    for (const Tally& tally : tallies) {
      const std::span present =
          values.read(table.columns[tally.position], rows, [](std::int64_t, double) {}, note_gap);
      digest = XXH3_64bits_withSeed(present.data(), present.size_bytes(), digest);
    }
  });
  return digest;
}

}  // namespace hingefit
