#include "train/row_groups.hpp"

#include <xxhash.h>

#include <algorithm>
#include <limits>
#include <set>

#include "data/column_blocks.hpp"
#include "support/ranks.hpp"

namespace hingefit {
namespace {

using RowGroup = std::span<KeyedRow>;

std::vector<RowGroup> sort_into_groups(std::vector<KeyedRow>& rows) {
  std::ranges::sort(rows);
  std::vector<RowGroup> groups;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end =
        std::find_if(first, rows.end(), [&](const KeyedRow& row) { return row.key != first->key; });
    groups.emplace_back(first, end);
    first = end;
  }
  return groups;
}

// A sample by key has all of a group or none of it, in memory that does not grow with the data.
std::vector<KeyedRow> rows_with_keys_up_to(std::uint64_t last_key, const Schema& schema,
                                           const EncodedRows& rows, std::uint64_t seed, Communicator* ranks,
                                           int threads) {
  std::vector<const BoundColumn*> inputs;
  for (std::size_t i = 0; i < schema.inputs.size(); ++i) {
    if (schema.inputs[i].scale > 0) inputs.push_back(&rows.binding().inputs[i]);
  }
  const RowRange own = own_part(ranks, {.first = 0, .count = rows.shape().rows});
  ThreadPool pool(threads_for_values(own.count * std::ssize(inputs), thread_allowance(threads)));
  std::vector<std::vector<KeyedRow>> found(pool.size());
  for_each_index(pool, found.size(), [&](std::size_t index) {
    const RowRange part = part_of(own, static_cast<int>(index), pool.size());
    std::vector<double> values(inputs.size());
    for (std::int64_t row = part.first; row < part.first + part.count; ++row) {
      const std::int64_t table_row = rows.table_row(row);
      for (std::size_t i = 0; i < inputs.size(); ++i) values[i] = (*inputs[i])[table_row] + 0.0;  // Never -0.
      const std::uint64_t key = XXH3_64bits_withSeed(values.data(), values.size() * sizeof(double), seed);
      if (key <= last_key) found[index].push_back({key, row});
    }
  });
  std::vector<KeyedRow> all;
  for (const std::vector<KeyedRow>& part : found) all.insert(all.end(), part.begin(), part.end());
  return joined(ranks, std::move(all));
}

// Whether the inputs have few levels, and the rows have met so many of their combinations, or each so often,
// that new rows will bring the same ones.
bool is_a_grid(const Schema& schema, const EncodedRows& rows, std::span<const RowGroup> groups,
               double sampled_share) {
  constexpr std::size_t most_levels = 32;
  double combinations = 1;
  for (std::size_t i = 0; i < schema.inputs.size(); ++i) {
    std::set<double> levels;
    for (const RowGroup& group :
         groups.first(schema.inputs[i].range ? std::min<std::size_t>(groups.size(), 1024) : 0)) {
      const double value = rows.binding().inputs[i][rows.table_row(group.front().row)];
      if (!std::isnan(value)) levels.insert(value);
      if (levels.size() > most_levels) return false;
    }
    combinations *=
        static_cast<double>(std::max({levels.size(), schema.inputs[i].labels.size(), std::size_t{1}}));
  }
  const double met = static_cast<double>(groups.size()) / sampled_share;
  return combinations <= 4 * met || static_cast<double>(rows.shape().rows) >= 16 * met;
}

bool are_copies(const RowGroup& group, const EncodedRows& rows) {
  const BoundColumn& target = rows.binding().targets.front();
  return group.size() > 1 && std::ranges::all_of(group, [&](const KeyedRow& other) {
           return target[rows.table_row(other.row)] == target[rows.table_row(group.front().row)];
         });
}

}  // namespace

std::vector<std::vector<std::int64_t>> pack_groups(std::vector<KeyedRow> rows, const FoldRequest& request) {
  if (rows.empty()) return {};
  const std::vector<RowGroup> groups = sort_into_groups(rows);
  std::vector<std::int64_t> sizes;
  sizes.reserve(groups.size());
  for (const RowGroup& group : groups) sizes.push_back(std::ssize(group));
  const auto middle = sizes.begin() + ((std::ssize(sizes) - 1) / 2);
  std::ranges::nth_element(sizes, middle);
  const std::int64_t largest = std::max(request.fold_size, std::min(2 * *middle, request.rows * 3 / 4));

  std::vector<std::vector<std::int64_t>> folds(
      std::min(request.most_folds, request.rows / request.fold_size));
  auto open = folds.begin();
  for (const RowGroup& group : groups) {
    const auto has_room = [&](const std::vector<std::int64_t>& fold) {
      return std::ssize(fold) + std::ssize(group) <= (fold.empty() ? largest : request.fold_size);
    };
    const auto fold = std::find_if(open, folds.end(), has_room);
    if (fold == folds.end()) continue;
    for (const KeyedRow& row : group) fold->push_back(row.row);
    while (open != folds.end() && std::ssize(*open) >= request.fold_size) ++open;
  }
  // The last may hold only a few rows that were left over.
  const auto fullest = std::min(std::ssize(folds.front()), request.fold_size);
  std::erase_if(folds, [&](const auto& fold) { return 2 * std::ssize(fold) <= fullest; });
  return folds;
}

EqualInputs group_equal_inputs(const Schema& schema, const EncodedRows& rows, const FoldRequest& request,
                               std::uint64_t seed, Communicator* ranks, int threads) {
  const auto wanted =
      static_cast<double>(std::max<std::int64_t>(2 * request.fold_size * request.most_folds, 1 << 16));
  const double share = std::min(1.0, wanted / static_cast<double>(request.rows));
  const auto last_key =
      share < 1 ? static_cast<std::uint64_t>(share * 0x1p64) : std::numeric_limits<std::uint64_t>::max();
  std::vector<KeyedRow> keyed = rows_with_keys_up_to(last_key, schema, rows, seed, ranks, threads);
  const std::vector<RowGroup> groups = sort_into_groups(keyed);
  if (groups.size() == keyed.size() || is_a_grid(schema, rows, groups, share)) return {};
  bool has_groups = false;
  std::size_t copies = 0;
  for (const RowGroup& group : groups) {
    // Inputs that are this common will come again. Copies of one whole row are no sign of that, up to a
    // point.
    const bool is_copied = are_copies(group, rows);
    const bool is_parted = group.size() > 32 && (!is_copied || std::ssize(group) > request.fold_size / 4);
    copies += is_copied && !is_parted ? group.size() : 0;
    has_groups |= !is_parted && group.size() > 1;
    for (KeyedRow& row : is_parted ? group : RowGroup()) row.key = math::Random(seed).bits(row.row);
  }
  if (!has_groups) return {};
  const double share_of_copies = static_cast<double>(copies) / static_cast<double>(keyed.size());
  std::erase_if(keyed, [&](const KeyedRow& row) { return row.key > last_key; });
  return {.rows = std::move(keyed), .share_of_copies = share_of_copies};
}

}  // namespace hingefit
