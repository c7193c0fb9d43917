#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <random>

#include "data/tables.hpp"
#include "fuzz/readers.hpp"

namespace hingefit::test {
namespace {

/// One of `count`, the same with every standard library.
std::size_t pick(std::mt19937_64& random, std::size_t count) { return random() % count; }

std::string mutated(std::string bytes, std::mt19937_64& random) {
  constexpr std::string_view telling = "\"\r\n\t ,;.-e0189[]{}:\xFF";
  for (std::size_t edits = 1 + pick(random, 3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = pick(random, bytes.size());
    switch (pick(random, 8)) {
      case 0: bytes.erase(at, 1 + pick(random, 8)); break;
      case 1: bytes.insert(at, bytes.substr(pick(random, bytes.size()), 12)); break;
      case 2: bytes.resize(at); break;
      case 3: bytes[at] = static_cast<char>(random()); break;
      default: bytes[at] = telling[pick(random, telling.size())];
    }
  }
  return bytes;
}

TEST(Properties, DamagedFilesAreUsableOrRefused) {
  for (const Reader& reader : readers()) {
    SCOPED_TRACE(reader.name);
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
    const std::vector<std::string> seeds = reader.seeds();
    for (const std::string& seed : seeds) EXPECT_TRUE(reader.accepts(seed)) << seed;
    constexpr int trials = 2000;
    int accepted = 0;
    for (int trial = 0; trial < trials; ++trial)
      accepted += reader.accepts(mutated(seeds[trial % seeds.size()], random)) ? 1 : 0;
    EXPECT_GT(accepted, 0);
    EXPECT_LT(accepted, trials);
  }
}

struct Dialect {
  const char* delimiter;
  const char* line_end;
  bool decimal_comma;
  bool quotes_all;

  [[nodiscard]] std::string line(const std::vector<std::string>& cells) const {
    std::vector<std::string> written;
    for (const std::string& cell : cells) {
      std::string quoted = "\"";
      for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
      const bool needs_quotes = cell.find_first_of(fmt::format("\"\n{}", delimiter[0])) != cell.npos ||
                                (cell.empty() && delimiter[0] == ' ');
      written.push_back(quotes_all || needs_quotes ? quoted + '"' : cell);
    }
    return fmt::format("{}{}", fmt::join(written, delimiter), line_end);
  }
};

TEST(Properties, ATableComesBackFromEveryDialect) {
  constexpr std::array delimiters{",", ", ", ";", "\t", "|", "   "};
  constexpr std::array line_ends{"\n", "\r\n", "\r"};
  constexpr std::array labels{"red", "dark blue", "a, b", "c;d", "say \"hi\"", "two\nlines", "K\u00f6ln"};
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 1500; ++trial) {
    const Dialect dialect{delimiters[pick(random, 6)], line_ends[pick(random, 3)], pick(random, 2) == 0,
                          pick(random, 4) == 0};
    const std::size_t width = 2 + pick(random, 5);
    const std::size_t label_column = pick(random, 2 * width);
    const bool has_header = pick(random, 2) == 0;
    std::vector<std::string> names(width);
    std::vector<std::vector<std::string>> expected(width);
    for (std::size_t i = 0; i < width; ++i) names[i] = fmt::format("column_{}", i + 1);
    std::string text = has_header ? dialect.line(names) : "";
    for (std::size_t rows = 4 + pick(random, 30); rows > 0; --rows) {
      std::vector<std::string> cells;
      for (std::size_t i = 0; i < width; ++i) {
        const bool is_missing = i > 0 && rows % 5 == 0 && pick(random, 2) == 0;
        std::string cell = is_missing ? ""
                           : i == label_column
                               ? labels[pick(random, 7)]
                               : fmt::to_string((static_cast<double>(pick(random, 40'000)) - 20'000) / 4);
        expected[i].push_back(is_missing ? "_" : i == label_column ? '<' + cell + '>' : cell);
        if (dialect.decimal_comma) std::ranges::replace(cell, '.', ',');
        cells.push_back(cell);
      }
      text += dialect.line(cells);
    }
    for (std::size_t i = 0; i < width; ++i) names[i] += fmt::format("={}", fmt::join(expected[i], ","));
    Table table;
    EXPECT_NO_THROW(table = table_in(text));
    ASSERT_EQ(dump(table), fmt::to_string(fmt::join(names, " "))) << text;
  }
}

}  // namespace
}  // namespace hingefit::test
