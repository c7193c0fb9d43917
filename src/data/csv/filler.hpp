#pragma once

// Turns records into a table's values, following the plan in its columns.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/csv/walk.hpp"
#include "data/table.hpp"
#include "support/growing_buffer.hpp"

namespace hingefit::csv {

class Filler {
 public:
  /// For a model, the targets are optional: a fault in one is kept in its column rather than thrown. `zone`
  /// is that of times which name none, in seconds ahead of UTC.
  Filler(Table plan, const Layout& layout, std::span<const int> kept, std::optional<double> zone,
         std::int64_t expected_rows);

  /// For the Walk that brings the rows.
  [[nodiscard]] std::span<const char> decimal_marks() const { return decimal_marks_; }
  /// Throws InputError if a cell does not suit its column.
  void add_row(const Row& row);

  /// Says in `plan` which columns may be rounded to float32. Gives whether that differs from what was done.
  bool revise_precision(Table& plan) const;
  /// `warnings` replace those of the plan.
  Table finish(std::vector<std::string> warnings);

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  using Labels = std::unordered_map<std::string, int, TextHash, std::equal_to<>>;

  /// A column that is stored.
  struct Slot {
    int column = 0;
    bool doubles = false;
    int index = 0;  ///< Within a row of its type.
    double low = INFINITY;
    double high = -INFINITY;
    bool exact = true;     ///< Whether float32 holds every value.
    double anchor = NAN;   ///< A value from a little earlier.
    int close_values = 0;  ///< Among the sampled rows, those that float32 would hardly tell from the anchor.
  };

  double value_in(const Row& row, int index);
  double value_of(int index, std::string_view cell, std::int64_t line);
  double date_of(int index, std::string_view cell, std::int64_t line);
  double label_of(int index, std::string_view cell, std::int64_t line);

  double refuse(int index, std::string_view cell, std::int64_t line, std::string_view why,
                std::string remedy = {});
  void finish_labels(const Slot& slot);

  Table table_;
  const Layout& layout_;
  std::vector<int> kept_;
  bool for_model_;
  bool is_in_summary_ = false;
  std::optional<double> zone_;
  std::int64_t sampled_rows_ = 0;
  std::int64_t next_anchor_ = 0;
  MissingValues missing_;
  std::vector<Slot> slots_;
  std::unordered_map<int, Labels> labels_;
  std::optional<int> spelt_;  ///< The target, if it could turn out to hold classes.
  std::map<double, std::string> spellings_;
  int floats_per_row_ = 0;
  int doubles_per_row_ = 0;
  std::shared_ptr<GrowingBuffer> floats_;
  std::shared_ptr<GrowingBuffer> doubles_;
  std::vector<char> decimal_marks_;
};

}  // namespace hingefit::csv
