#include "core/census.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "core/binding.hpp"
#include "core/ranks.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t block_rows = 256;

// Takes a block of rows through every column, so that row-major data is read from memory once.
class Counter {
 public:
  Counter(const Table& table, Task task)
      : table_(table), targets_(table.with_role(ColumnRole::target)), missing_(table.missing) {
    for (const int i : targets_)
      census_.tallies.push_back({.position = i, .as_labels = task == Task::classification});
    for (const int i : table.with_role(ColumnRole::input))
      census_.tallies.push_back({.position = i, .as_labels = table.columns[i].kind == ColumnKind::category});
    for (const int i : table.with_role(ColumnRole::weight)) census_.tallies.push_back({.position = i});
  }

  /// Takes the row into the block, if it has every target.
  void offer(std::int64_t row) {
    const auto lacks = [&](int i) {
      const Column& target = table_.columns[i];
      return target.labels.empty() ? missing_.contains(target.cells[row]) : std::isnan(target.cells[row]);
    };
    if (std::ranges::none_of(targets_, lacks)) block_.push_back(row);
  }
  [[nodiscard]] bool is_full() const { return std::ssize(block_) == block_rows; }

  /// Counts the block and empties it. Gives a hash of its values.
  std::uint64_t count_block(std::uint64_t seed) {
    for (Tally& tally : census_.tallies) seed = count_column(tally, seed);
    census_.rows += std::ssize(block_);
    block_.clear();
    return seed;
  }

  [[nodiscard]] Census& census() { return census_; }

 private:
  std::uint64_t count_column(Tally& tally, std::uint64_t digest) const {
    const Column& source = table_.columns[tally.position];
    const Cells cells = source.cells;
    const bool has_sentinels = source.labels.empty() && !missing_.only_nan();
    std::array<double, block_rows> values;
    std::size_t count = 0;
    for (const std::int64_t row : block_) {
      const double value = cells[row];
      const bool is_sentinel = has_sentinels && missing_.contains(value);
      if (!is_sentinel && std::abs(value) <= max_magnitude) {
        values[count++] = value;
      } else {
        if (!is_sentinel) check_magnitude(table_, source, row, value);
        digest = XXH3_64bits_withSeed(&count, sizeof count, digest);
      }
    }
    const std::span present = std::span(values).first(count);
    tally.present += std::ssize(present);
    if (!tally.as_labels) {
      tally.values.add(present, source.kind);
    } else if (std::ssize(tally.counts) <= max_labels) {
      for (const double value : present) ++tally.counts[value];
    }
    return XXH3_64bits_withSeed(present.data(), present.size_bytes(), digest);
  }

  const Table& table_;
  std::vector<int> targets_;
  MissingValues missing_;
  std::vector<std::int64_t> block_;
  Census census_;
};

void combine(Census& census, const Table& table, Communicator* ranks) {
  struct Part {
    ValueTally values;
    std::int64_t present;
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
    parts.push_back({.values = tallies[i].values, .present = tallies[i].present});
    for (const auto& [value, count] : tallies[i].counts) labels.push_back({i, value, count});
    tallies[i] = {.position = tallies[i].position, .as_labels = tallies[i].as_labels};
  }
  for (std::size_t i = 0; const Part& part : joined(ranks, std::move(parts))) {
    Tally& tally = tallies[i++ % tallies.size()];
    tally.values.add(part.values, table.columns[tally.position].kind);
    tally.present += part.present;
  }
  for (const Label& label : joined(ranks, std::move(labels)))
    tallies[label.tally].counts[label.value] += label.count;
  census.rows = summed(ranks, std::vector{census.rows}).front();
  census.digest = summed(ranks, std::vector{census.digest}).front();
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

Census take_census(const Table& table, Task task, Communicator* ranks) {
  Counter counter(table, task);
  Census& census = counter.census();
  // The blocks lie where they do for one rank, and their hashes are added.
  read_own_part(ranks, (table.rows + block_rows - 1) / block_rows, [&](math::RowRange blocks) {
    for (std::int64_t block = blocks.first; block < blocks.first + blocks.count; ++block) {
      const std::int64_t end = std::min((block + 1) * block_rows, table.rows);
      for (std::int64_t row = block * block_rows; row < end; ++row) counter.offer(row);
      census.digest += counter.count_block(block);
    }
  });
  if (ranks != nullptr) combine(census, table, ranks);
  return std::move(census);
}

std::uint64_t chained_digest(const Table& table) {
  Counter counter(table, Task::regression);
  std::uint64_t digest = 0;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    counter.offer(row);
    if (counter.is_full() || row + 1 == table.rows) digest = counter.count_block(digest);
  }
  return digest;
}

}  // namespace hingefit
