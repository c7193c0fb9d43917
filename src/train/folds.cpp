#include "train/folds.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/on_demand.hpp"
#include "core/ranks.hpp"
#include "core/text.hpp"
#include "hingefit/errors.hpp"
#include "train/options.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

constexpr std::uint64_t split_fork = ~std::uint64_t{0};
constexpr std::size_t most_folds = 1024;

std::int64_t count_held_out(const TrainOptions& options, std::int64_t rows) {
  if (options.held_out) {
    const auto count = static_cast<std::int64_t>(*options.held_out * static_cast<double>(rows));
    if (count > 0 || *options.held_out == 0) return count;
    throw OptionError(fmt::format("--held-out {} of {} rows is less than one row", *options.held_out, rows));
  }
  if (options.split != Split::random && rows < 8) throw OptionError("--split needs at least 8 rows");
  // More rows than this would hardly sharpen a comparison.
  constexpr std::int64_t enough = 20'000;
  return options.split != Split::random || (chooses_recipe(options) && !options.validation)
             ? std::min(rows / 8, enough)
             : 0;
}

// What to sort the rows by: their time, or a random number that each group shares.
std::vector<double> sort_keys(const TrainOptions& options, const Table& table, const EncodedRows& rows) {
  const Column& column =
      table.columns[select_columns(table, std::array{options.split_column}, "--split-column").front()];
  const auto kept = std::ranges::find(table.kept, column.name, &KeptColumn::name);
  const bool by_text =
      options.split == Split::group && kept != table.kept.end() && kept->numbers.first == nullptr;
  const Cells cells =
      kept != table.kept.end() && kept->numbers.first != nullptr ? kept->numbers : column.cells;
  if (!by_text &&
      (cells.first == nullptr || (options.split == Split::time && column.kind == ColumnKind::category))) {
    throw OptionError(fmt::format("--split-column {} {}", quote(column.name),
                                  options.split == Split::time
                                      ? "must hold numbers or dates, and be an input"
                                      : "must be an input, or among DataOptions::keep"));
  }
  const auto key_of = [&](std::int64_t row) {
    const double value = by_text ? 0 : cells[row];
    if (options.split == Split::time && std::isnan(value)) {
      throw InputError(
          fmt::format("{}: row {} has no time in column {}", table.source, row + 1, quote(column.name)));
    }
    const std::size_t start = by_text && row > 0 ? kept->ends[row - 1] : 0;
    const std::uint64_t hash = by_text
                                   ? XXH64(kept->text.data() + start, kept->ends[row] - start, options.seed)
                                   : XXH64(&value, sizeof value, options.seed);
    return options.split == Split::time ? value : static_cast<double>(hash >> 11);
  };
  std::vector<double> keys;
  read_own_part(options.communicator, rows.shape().rows, [&](RowRange own) {
    keys.resize(own.count);
    for (std::int64_t i = 0; i < own.count; ++i) keys[i] = key_of(rows.table_row(own.first + i));
  });
  return joined(options.communicator, std::move(keys));
}

}  // namespace

Folds::Folds(const TrainOptions& options, const Table& table, const EncodedRows& rows)
    : ranks_(options.communicator),
      rows_(table.on_demand ? table.rows : rows.shape().rows),
      held_out_rows_(count_held_out(options, rows_)),
      on_disk_(rows.shape().block_bits > 0) {
  if (table.on_demand && !options.split_column.empty()) {
    throw OptionError("--split-column needs every row at hand, and these are made on demand");
  }
  if (held_out_rows_ == 0 && !options.validation && options.patience) {
    throw OptionError("--patience needs held-out rows; set --held-out to their share, such as 0.1");
  }
  if (!options.split_column.empty()) {
    const std::vector<double> keys = sort_keys(options, table, rows);
    digest_ = XXH3_64bits(keys.data(), keys.size() * sizeof(double));
    order_.resize(rows_);
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](std::int64_t row) { return keys[row]; });
    keep_groups_whole(keys);
  } else {
    // From the end, so that the first fold is the latest rows.
    for (std::int64_t end = rows_; end >= held_out_rows_ && folds_.size() < most_folds;
         end -= held_out_rows_) {
      folds_.push_back({.first = end - held_out_rows_, .count = held_out_rows_});
    }
  }
  if (options.split == Split::time) folds_.resize(1);
  for (const RowRange& fold : folds_) held_out_rows_ = std::max(held_out_rows_, fold.count);
  const bool is_in_random_order = table.on_demand && table.on_demand->formula != nullptr;
  if (options.split == Split::random && options.shuffle && held_out_rows_ > 0 && !is_in_random_order) {
    mixing_ = math::Random(options.seed).fork(split_fork);
    if (on_disk_) folds_.resize(1);
  }
}

// Rows with the same time count as a group too.
void Folds::keep_groups_whole(const std::vector<double>& keys) {
  for (std::int64_t end = rows_; end >= held_out_rows_ && folds_.size() < most_folds;) {
    std::int64_t first = end - held_out_rows_;
    while (first > 0 && keys[order_[first - 1]] == keys[order_[first]]) --first;
    // A fold that one huge group has swollen would take that many rows from every member.
    if (end - first <= std::max(rows_ * 3 / 4, held_out_rows_))
      folds_.push_back({.first = first, .count = end - first});
    end = first;
  }
  if (folds_.empty()) throw OptionError("--split-column has too few different values to hold some out");
}

RowRange Folds::judged(int fold) const { return folds_[fold % folds_.size()]; }

RowRange Folds::held_out(int fold) const {
  return {.first = std::min(judged(fold).first, rows_ - held_out_rows_), .count = held_out_rows_};
}

std::unique_ptr<RowSource> Folds::arrange(std::unique_ptr<RowSource> source) const {
  if (mixing_) {
    source = on_disk_ ? sifted_rows(std::move(source), held_out_rows_, *mixing_)
                      : mixed_rows(std::move(source), *mixing_);
  }
  if (!order_.empty()) source = listed_rows(std::move(source), order_);
  return kept_if_small(std::move(source), ranks_);
}

}  // namespace hingefit
