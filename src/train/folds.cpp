#include "train/folds.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"
#include "train/options.hpp"
#include "train/row_groups.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

constexpr std::uint64_t split_fork = ~std::uint64_t{0};
constexpr std::size_t most_folds = 1024;

std::int64_t count_held_out(const TrainOptions& options, const Table& table, std::int64_t rows) {
  if (options.held_out) {
    const auto count = static_cast<std::int64_t>(*options.held_out * static_cast<double>(rows));
    if (count > 0 || *options.held_out == 0) return count;
    throw OptionError(fmt::format("--held-out {} of {} rows is less than one row", *options.held_out, rows));
  }
  if (options.split != Split::random && rows < 8) throw OptionError("--split needs at least 8 rows");
  // More rows than this would hardly sharpen a comparison. A picture is to be fitted whole.
  constexpr std::int64_t enough = 20'000;
  return options.split != Split::random || (chooses_recipe(options) && !options.validation && !table.image)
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

std::vector<KeyedRow> keyed_rows(const std::vector<double>& keys) {
  std::vector<KeyedRow> rows(keys.size());
  for (std::int64_t row = 0; row < std::ssize(keys); ++row)
    rows[row] = {static_cast<std::uint64_t>(keys[row]), row};
  return rows;
}

}  // namespace

Folds::Folds(const TrainOptions& options, const Table& table, const Schema& schema, const EncodedRows& rows,
             Rules rules, const Warn& warn)
    : rows_(table.on_demand ? table.rows : rows.shape().rows),
      positions_(rows_),
      held_out_rows_(count_held_out(options, table, rows_)) {
  if (table.on_demand && !options.split_column.empty()) {
    throw OptionError("--split-column needs every row at hand, and these are made on demand");
  }
  if (held_out_rows_ == 0 && !options.validation && options.patience) {
    throw OptionError("--patience needs held-out rows; set --held-out to their share, such as 0.1");
  }
  // Rows that are moved to the end are slow to read from a disk, so no member trains on them.
  const bool on_disk = rows.shape().block_bits > 0;
  const int members = options.models.value_or(chooses_recipe(options) ? 8 : 1);
  FoldRequest request{rows_, held_out_rows_, std::min<std::int64_t>(members, most_folds)};

  const bool is_in_random_order = table.on_demand && table.on_demand->formula != nullptr;
  if (!options.split_column.empty()) {
    const std::vector<double> keys = sort_keys(options, table, rows);
    digest_ = XXH3_64bits(keys.data(), keys.size() * sizeof(double));
    if (rules != Rules::current) {
      cut_sorted(keys, std::max(rows_ * 3 / 4, held_out_rows_));
    } else if (options.split == Split::time) {
      cut_sorted(keys, rows_ - 1);
    } else {
      take_packed(pack_groups(keyed_rows(keys), request));
    }
    if (folds_.empty()) throw OptionError("--split-column has too few different values to hold some out");
  } else if (options.split == Split::random && options.shuffle && held_out_rows_ > 0 && !is_in_random_order) {
    if (on_disk) request.most_folds = 1;
    if (rules == Rules::current && !table.on_demand) {
      auto [keyed, copies] = group_equal_inputs(schema, rows, request, options.seed, options.communicator,
                                                options.compute.threads);
      if (take_packed(pack_groups(std::move(keyed), request))) {
        // A few copies are in the nature of the data. Many were made by resampling it, or by mistake.
        chance_of_a_copy_ = copies > 0.02 && copies < 1.0 / 3 ? copies : 0;
        return;
      }
    }
    cut_evenly();
    const math::Random random = math::Random(options.seed).fork(split_fork);
    order_ = on_disk ? RowOrder(SiftedOrder{rows_ - held_out_rows_, held_out_rows_, random})
                     : RowOrder(math::Permutation(rows_, random));
    if (on_disk) folds_.resize(1);
  } else {
    cut_evenly();
  }
  if (options.split == Split::time) folds_.resize(1);
  for (const RowRange& fold : folds_) held_out_rows_ = std::max(held_out_rows_, fold.count);
  if (options.split == Split::time && held_out_rows_ > std::max(rows_ / 2, request.fold_size)) {
    warn(fmt::format("so many rows share a time that {} of the {} are held out", held_out_rows_, rows_));
  }
}

// From the end, so that the first fold is the latest rows.
void Folds::cut_evenly() {
  for (std::int64_t end = rows_; end >= held_out_rows_ && folds_.size() < most_folds; end -= held_out_rows_)
    folds_.push_back({.first = end - held_out_rows_, .count = held_out_rows_});
}

// Rows with the same key stay together.
void Folds::cut_sorted(const std::vector<double>& keys, std::int64_t largest_fold) {
  std::vector<std::int64_t>& order = order_.emplace<ListedOrder>().rows;
  order.resize(rows_);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t row) { return keys[row]; });
  for (std::int64_t end = rows_; end >= held_out_rows_ && folds_.size() < most_folds;) {
    std::int64_t first = end - held_out_rows_;
    while (first > 0 && keys[order[first - 1]] == keys[order[first]]) --first;
    if (end - first <= largest_fold) folds_.push_back({.first = first, .count = end - first});
    end = first;
  }
}

bool Folds::take_packed(const std::vector<std::vector<std::int64_t>>& folds) {
  if (folds.empty()) return false;
  const FoldedOrder& order = order_.emplace<FoldedOrder>(rows_, folds);
  positions_ = order.size();
  held_out_rows_ = order.fold_size();
  for (std::int64_t first = positions_; const auto& fold : folds)
    folds_.push_back({.first = first -= held_out_rows_, .count = std::ssize(fold)});
  return true;
}

RowRange Folds::validated(int fold) const { return folds_[fold % folds_.size()]; }

RowRange Folds::held_out(int fold) const {
  return {.first = std::min(validated(fold).first, positions_ - held_out_rows_), .count = held_out_rows_};
}

std::unique_ptr<RowSource> Folds::arrange(std::unique_ptr<RowSource> source) const {
  return reordered_rows(std::move(source), order_);
}

}  // namespace hingefit
