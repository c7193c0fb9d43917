#include "data/column_blocks.hpp"

#include <algorithm>
#include <vector>

#include "support/processor.hpp"

namespace hingefit {

void for_each_index(ThreadPool& pool, std::size_t count, const std::function<void(std::size_t)>& use) {
  const std::size_t tasks = std::min(count, std::size_t{4} * pool.size());
  if (tasks == 0) return;
  pool.run(1, static_cast<int>(tasks), [&](std::int64_t /*phase*/, std::size_t task, int /*thread*/) {
    const KeepDenormals keep;
    for (std::size_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i) use(i);
  });
}

void for_each_stretch(const Table& table, math::RowRange rows, Rules rules, ThreadPool& pool,
                      const std::function<void(RowList)>& use) {
  constexpr std::int64_t dropped = -1;
  const std::vector<int> targets = table.with_role(ColumnRole::target);
  const MissingValues missing(table.missing);
  const WeightlessRows weightless(table, rules);
  // What a thread reads for the targets is still in its cache when it comes to the other columns.
  const std::size_t blocks_per_thread =
      1 + ((std::size_t{1} << 17) / block_rows / (table.columns.size() + 1));
  const auto stretch_rows = static_cast<std::int64_t>(block_rows * blocks_per_thread * pool.size());
  std::vector<std::int64_t> kept;
  for (std::int64_t done = 0; done < rows.count; done += stretch_rows) {
    const std::size_t left_over = kept.size();
    kept.resize(left_over + std::min(stretch_rows, rows.count - done));
    const std::span fresh = std::span(kept).subspan(left_over);
    for_each_index(pool, block_count(fresh), [&](std::size_t block) {
      for (std::size_t i = block * block_rows, end = i + block_of(fresh, block).size(); i < end; ++i) {
        const std::int64_t row = rows.first + done + static_cast<std::int64_t>(i);
        const auto lacks = [&](int position) {
          const Column& target = table.columns[position];
          return target.labels.empty() ? missing.contains(target.cells[row]) : std::isnan(target.cells[row]);
        };
        fresh[i] = weightless.contains(row) || std::ranges::any_of(targets, lacks) ? dropped : row;
      }
    });
    std::erase(kept, dropped);
    const bool is_last = done + stretch_rows >= rows.count;
    const RowList ready = RowList(kept).first(is_last ? kept.size() : kept.size() / block_rows * block_rows);
    use(ready);
    kept.erase(kept.begin(), kept.begin() + std::ssize(ready));
  }
}

}  // namespace hingefit
