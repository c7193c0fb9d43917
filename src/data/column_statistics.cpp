#include "data/column_statistics.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

#include "data/column_blocks.hpp"
#include "hingefit/errors.hpp"
#include "support/ranks.hpp"

namespace hingefit {
namespace {

std::vector<Tally> empty_tallies(const Table& table, Task task) {
  std::vector<Tally> tallies;
  for (const int i : table.with_role(ColumnRole::target))
    tallies.push_back({.position = i, .as_labels = task == Task::classification});
  for (const int i : table.with_role(ColumnRole::input))
    tallies.push_back({.position = i, .as_labels = table.columns[i].kind == ColumnKind::category});
  for (const int i : table.with_role(ColumnRole::weight)) tallies.push_back({.position = i});
  return tallies;
}

// The halves of a wide product, folded as in XXH3. It is cheap enough to take of every value.
std::uint64_t hash_of(double value, std::uint64_t row) {
  const std::uint64_t left = std::bit_cast<std::uint64_t>(value) ^ 0xBE4BA423396CFEB8;
  const std::uint64_t right = ((2 * row) + 1) * 0x9E3779B97F4A7C15;
  // Two products, since GCC passes the halves of one through memory.
  return (left * right) ^ static_cast<std::uint64_t>((static_cast<__uint128_t>(left) * right) >> 64);
}

using Lanes = std::array<Cells, Moments::lanes>;

template <Real T>
void copy_neighbours(const Cells& first, RowList rows, Moments::Row* out) {
  for (const std::int64_t row : rows)
    std::copy_n(static_cast<const T*>(first.first) + (row * first.stride), Moments::lanes, (out++)->begin());
}

void copy_side_by_side(const Lanes& columns, RowList rows, Moments::Row* out) {
  const auto are_apart = [](const Cells& left, const Cells& right) { return !lies_after(right, left, 1); };
  if (std::ranges::adjacent_find(columns, are_apart) == columns.end())
    return (columns[0].doubles ? copy_neighbours<double> : copy_neighbours<float>)(columns[0], rows, out);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Cells cells = columns[i];
    for (std::size_t k = 0; k < rows.size(); ++k) out[k][i] = cells[rows[k]];
  }
}

void count_block(Tally& tally, const Column& column, RowList rows, PresentValues& values) {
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

// Threads take the blocks of number columns, and then whole columns. Each column meets its blocks in order,
// so the sums do not depend on the threads.
class Counter {
 public:
  Counter(const Table& table, std::vector<Tally>& tallies, ThreadPool& pool)
      : table_(table), pool_(pool), all_(tallies) {
    for (Tally& tally : tallies)
      (!tally.as_labels && column(tally).kind == ColumnKind::number ? numbers_ : others_).push_back(&tally);
    std::ranges::sort(numbers_, {}, &Tally::position);
  }

  void count(RowList rows) {
    parts_.resize(block_count(rows) * numbers_.size());
    try {
      for_each_index(pool_, block_count(rows), [&](std::size_t block) {
        for (std::size_t first = 0; first < numbers_.size(); first += Moments::lanes) {
          const std::size_t count = std::min(Moments::lanes, numbers_.size() - first);
          count_numbers(std::span(numbers_).subspan(first, count), block_of(rows, block),
                        &parts_[(block * numbers_.size()) + first]);
        }
      });
      for_each_index(pool_, all_.size(), [&](std::size_t i) {
        i < numbers_.size() ? add_parts(i) : count_in_order(*others_[i - numbers_.size()], rows);
      });
    } catch (const InputError&) {
      throw_first_fault(rows);
      throw;
    }
  }

 private:
  struct Part {
    Moments moments;
    std::uint64_t digest = 0;
  };

  [[nodiscard]] const Column& column(const Tally& tally) const { return table_.columns[tally.position]; }

  // Takes the columns side by side as if none lacked a value, and looks again at any that does.
  void count_numbers(std::span<Tally* const> tallies, RowList rows, Part* parts) const {
    if (tallies.size() <= Moments::lanes / 2) {
      for (const Tally* tally : tallies) *parts++ = count_present(*tally, rows);
      return;
    }
    Lanes columns;
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i] = column(*tallies[i % tallies.size()]).cells;
    std::array<Moments::Row, block_rows> values;  // NOLINT(*-member-init): the rows in use are written next.
    copy_side_by_side(columns, rows, values.data());
    std::array<std::uint64_t, Moments::lanes> digests{};
    for (std::size_t k = 0; k < rows.size(); ++k) {
      for (std::size_t i = 0; i < Moments::lanes; ++i) digests[i] += hash_of(values[k][i], rows[k]);
    }
    const auto moments = Moments::of_columns(std::span(values).first(rows.size()));
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      const Moments& own = moments[i];
      const auto is_spanned = [&](double number) { return own.low() <= number && number <= own.high(); };
      const bool is_whole = !std::isnan(own.mean()) && std::max(-own.low(), own.high()) <= max_magnitude &&
                            std::ranges::none_of(missing_.numbers(), is_spanned);
      parts[i] = is_whole ? Part{.moments = own, .digest = digests[i]} : count_present(*tallies[i], rows);
    }
  }

  [[nodiscard]] Part count_present(const Tally& of, RowList rows) const {
    Tally tally{.position = of.position};
    count_in_order(tally, rows);
    return {.moments = tally.values.moments, .digest = tally.digest};
  }

  void add_parts(std::size_t number) {
    Tally& tally = *numbers_[number];
    for (std::size_t i = number; i < parts_.size(); i += numbers_.size()) {
      tally.values.moments.add(parts_[i].moments);
      tally.present += parts_[i].moments.count();
      tally.digest += parts_[i].digest;
    }
  }

  void count_in_order(Tally& tally, RowList rows) const {
    PresentValues values(table_, missing_);
    for (std::size_t i = 0; i < block_count(rows); ++i)
      count_block(tally, column(tally), block_of(rows, i), values);
  }

  // Which fault the threads meet first is a matter of chance.
  void throw_first_fault(RowList rows) const {
    for (std::size_t i = 0; i < block_count(rows); ++i) {
      for (Tally& tally : all_) count_in_order(tally, block_of(rows, i));
    }
  }

  const Table& table_;
  ThreadPool& pool_;
  MissingValues missing_{table_.missing};
  std::span<Tally> all_;
  std::vector<Tally*> numbers_;
  std::vector<Tally*> others_;
  std::vector<Part> parts_;  ///< [block][number]
};

void combine(ColumnStatistics& statistics, const Table& table, Communicator* ranks) {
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
  std::vector<Tally>& tallies = statistics.tallies;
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
  statistics.rows = summed(ranks, std::vector{statistics.rows}).front();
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

std::uint64_t ColumnStatistics::digest() const {
  std::uint64_t digest = 0;
  for (const Tally& tally : tallies)
    digest = XXH3_64bits_withSeed(&tally.digest, sizeof tally.digest, digest);
  return digest;
}

ColumnStatistics measure_columns(const Table& table, Task task, Communicator* ranks, int threads,
                                 Rules rules) {
  ColumnStatistics statistics{.tallies = empty_tallies(table, task)};
  read_own_part(ranks, table.rows, [&](math::RowRange own) {
    ThreadPool pool(
        threads_for_values(own.count * std::ssize(statistics.tallies), thread_allowance(threads)));
    Counter counter(table, statistics.tallies, pool);
    for_each_stretch(table, own, rules, pool, [&](RowList rows) {
      counter.count(rows);
      statistics.rows += std::ssize(rows);
    });
  });
  if (ranks != nullptr) combine(statistics, table, ranks);
  return statistics;
}

std::uint64_t chained_digest(const Table& table) {
  const std::vector<Tally> tallies = empty_tallies(table, Task::regression);
  const MissingValues missing(table.missing);
  PresentValues values(table, missing);
  ThreadPool alone(1);
  std::uint64_t digest = 0;
  const auto note_gap = [&](std::size_t count) {
    digest = XXH3_64bits_withSeed(&count, sizeof count, digest);
  };
  for_each_stretch(
      table, {.first = 0, .count = table.rows}, Rules::before_checkpoint_3, alone, [&](RowList rows) {
        for (std::size_t i = 0; i < block_count(rows); ++i) {
          for (const Tally& tally : tallies) {
            const std::span present = values.read(
                table.columns[tally.position], block_of(rows, i), [](std::int64_t, double) {}, note_gap);
            digest = XXH3_64bits_withSeed(present.data(), present.size_bytes(), digest);
          }
        }
      });
  return digest;
}

}  // namespace hingefit
