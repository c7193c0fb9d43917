// Splitting records and converting numbers is most of the work, so threads do it ahead for a piece of the
// file each, guessing that the piece's first line starts a record. The pieces are then taken in order. Where
// a guess was wrong, or the thread met anything unusual, the rest of its piece is read afresh.

#include "data/csv/walk.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>

#include "support/threads.hpp"

namespace hingefit::csv {
namespace {

constexpr std::size_t piece_bytes = 1 << 17;
/// How much of a mapped file is in memory at a time.
constexpr std::size_t window_bytes = 1 << 22;
constexpr std::size_t least_bytes_for_threads = 1 << 21;
/// More would only wait their turn.
constexpr int most_threads = 8;

PlainNumbers numbers_for(const Walk& walk, const Layout& layout) {
  return {.decimal_marks = walk.decimal_marks, .values = std::vector<double>(layout.width)};
}

/// Rows of the table's full width, read ahead.
struct Piece {
  const char* start = nullptr;
  const char* end = nullptr;
  std::vector<std::string_view> cells{};
  std::vector<double> numbers{};
  std::vector<std::int64_t> lines{};  ///< Where each row ends, counted from `start`.

  void read(const Layout& layout, const Walk& walk, std::size_t offset) {
    cells.clear();
    numbers.clear();
    lines.clear();
    const std::string_view body = layout.body.bytes;
    const std::size_t line_end = body.substr(offset, piece_bytes).find('\n');
    start = end = nullptr;
    if (line_end == body.npos) return;
    start = end = body.data() + offset + line_end + 1;
    const char* limit = body.data() + std::min(offset + piece_bytes, body.size() - 1);
    try {
      PlainNumbers plain = numbers_for(walk, layout);
      for (Records records({layout.body.source, body.substr(start - body.data()), 0}, layout.delimiter);
           end <= limit;) {
        const auto row = records.next(plain);
        if (row.size() != layout.width || records.has_copied_cells()) return;
        cells.insert(cells.end(), row.begin(), row.end());
        numbers.insert(numbers.end(), plain.values.begin(), plain.values.end());
        lines.push_back(records.rest().first_line);
        end = records.rest().bytes.data();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // If the fault is real, reading afresh meets it again, and knows its line.
    }
  }
};

class Walker {
 public:
  Walker(const InputFile& file, const Layout& layout, const Walk& walk,
         const std::function<void(const Row&)>& use)
      : file_(file), layout_(layout), use_(use), rest_(layout.body), plain_(numbers_for(walk, layout)) {}

  [[nodiscard]] const OddRows& odd_rows() const { return odd_; }

  /// Reads the records that start at or before `offset` in the body.
  void read_to(std::size_t offset) {
    for (Records records(rest_, layout_.delimiter); !records.at_end() && done() <= offset;
         advance(records.rest())) {
      const auto cells = records.next(plain_);
      if (cells.empty() && !(layout_.keeps_every_row && records.had_delimiters())) {
        if (odd_.blank.count + pending_blanks_++ == 0) odd_.blank.first_line = rest_.first_line;
        continue;
      }
      const bool is_closing =
          layout_.closing_summaries != nullptr && rest_.bytes.data() >= layout_.closing_summaries;
      if (cells.size() != layout_.width && !cells.empty() && !is_closing)
        check_width(layout_, cells, rest_.first_line);
      const std::size_t count = std::min(cells.size(), layout_.width);
      visit({.cells = cells.first(count),
             .numbers = std::span(plain_.values).first(count),
             .line = rest_.first_line,
             .is_summary = is_closing && !cells.empty()});
    }
  }

  void take(const Piece& piece) {
    if (piece.lines.empty() || piece.start != rest_.bytes.data()) return;
    if (layout_.closing_summaries != nullptr && piece.end > layout_.closing_summaries) return;
    const std::size_t width = layout_.width;
    std::int64_t line = rest_.first_line;
    for (std::size_t i = 0; i < piece.lines.size(); ++i) {
      visit({.cells = std::span(piece.cells).subspan(i * width, width),
             .numbers = std::span(piece.numbers).subspan(i * width, width),
             .line = line});
      line = rest_.first_line + piece.lines[i];
    }
    advance({rest_.source, rest_.bytes.substr(piece.end - piece.start), line});
  }

 private:
  [[nodiscard]] std::size_t done() const { return layout_.body.bytes.size() - rest_.bytes.size(); }

  void visit(Row row) {
    // In a table of one column, an empty line is a row with a gap.
    for (; layout_.keeps_every_row && layout_.width == 1 && pending_blanks_ > 0; --pending_blanks_, ++rows_)
      use_({.line = row.line - pending_blanks_});
    odd_.blank.count += std::exchange(pending_blanks_, 0);
    row.is_summary |= std::ranges::binary_search(layout_.summary_rows, rows_++);
    if (row.is_summary && odd_.summaries.count++ == 0) odd_.summaries.first_line = row.line;
    if (!row.is_summary || layout_.keeps_every_row) use_(row);
  }

  void advance(const Text& rest) {
    rest_ = rest;
    if (done() < released_ + window_bytes) return;
    file_.release(rest_.bytes);
    released_ = done();
  }

  const InputFile& file_;
  const Layout& layout_;
  const std::function<void(const Row&)>& use_;
  Text rest_;
  PlainNumbers plain_;
  OddRows odd_;
  std::int64_t rows_ = 0;
  std::int64_t pending_blanks_ = 0;
  std::size_t released_ = 0;
};

void walk_with_threads(Walker& walker, const Layout& layout, const Walk& walk, int threads) {
  std::atomic<std::size_t> unclaimed = 0;
  std::atomic<std::size_t> turn = 0;
  std::exception_ptr fault;  // Only the thread whose turn it is touches this, or the walker.
  const auto work = [&] {
    Piece piece;
    for (std::size_t offset = 0; (offset = unclaimed.fetch_add(piece_bytes)) < layout.body.bytes.size();) {
      piece.read(layout, walk, offset);
      for (std::size_t now = turn; now != offset; now = turn) turn.wait(now);
      try {
        if (!fault) {
          walker.read_to(offset);
          walker.take(piece);
          walker.read_to(offset + piece_bytes);
        }
      } catch (...) {
        fault = std::current_exception();
        unclaimed = layout.body.bytes.size();
      }
      turn += piece_bytes;
      turn.notify_all();
    }
  };
  std::vector<std::jthread> helpers;
  try {
    for (int thread = 1; thread < threads; ++thread) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // Those that did start will do.
  }
  work();
  helpers.clear();
  if (fault) std::rethrow_exception(fault);
}

}  // namespace

OddRows walk_rows(const InputFile& file, const Layout& layout, const Walk& walk,
                  const std::function<void(const Row&)>& use) {
  Walker walker(file, layout, walk, use);
  const std::size_t size = layout.body.bytes.size();
  const int threads = std::min(thread_allowance(walk.threads), most_threads);
  if (threads > 1 && size >= least_bytes_for_threads && walk.bytes >= size) {
    walk_with_threads(walker, layout, walk, threads);
  } else {
    walker.read_to(walk.bytes);
  }
  return walker.odd_rows();
}

}  // namespace hingefit::csv
