#include "train/training_rows.hpp"

#include <algorithm>
#include <array>

#include "core/ranks.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t most_values_to_keep = std::int64_t{4} << 20;

// `count` rows of a source: row i is the source's row order(i).
template <class Order>
class ReorderedRows : public RowSource {
 public:
  ReorderedRows(std::shared_ptr<const RowSource> source, std::int64_t count, Order order)
      : RowSource(with_rows(source->shape(), count)), order_(order), source_(std::move(source)) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    in_parts(rows, [&](std::span<const std::int64_t> part, std::int64_t done) {
      source_->gather(part, out.from(done));
    });
  }
  void prefetch(std::span<const std::int64_t> rows) const override {
    in_parts(rows,
             [&](std::span<const std::int64_t> part, std::int64_t /*done*/) { source_->prefetch(part); });
  }

 protected:
  [[nodiscard]] const Order& order() const { return order_; }
  [[nodiscard]] const RowSource& source() const { return *source_; }

 private:
  static RowShape with_rows(RowShape shape, std::int64_t rows) {
    shape.rows = rows;
    if (!requires { Order::keeps_neighbours; }) shape.block_bits = 0;
    return shape;
  }

  void in_parts(std::span<const std::int64_t> rows, const auto& use) const {
    std::array<std::int64_t, 64> mapped{};
    for (std::int64_t done = 0; done < std::ssize(rows); done += std::ssize(mapped)) {
      const std::span part = std::span(mapped).first(std::min(std::ssize(mapped), std::ssize(rows) - done));
      for (std::int64_t i = 0; i < std::ssize(part); ++i) part[i] = order_(rows[done + i]);
      use(part, done);
    }
  }

  Order order_;
  std::shared_ptr<const RowSource> source_;
};

std::shared_ptr<const RowSource> borrowed(const RowSource& source) {
  return {std::shared_ptr<void>(), &source};
}

// Merges two sequences by time: kept row i comes at i * moved, and moved row g at random from g * kept to (g
// + 1) * kept.
struct Sifting {
  static constexpr bool keeps_neighbours = true;
  using Wide = __uint128_t;

  std::int64_t kept;
  std::int64_t moved;
  math::Random random;

  [[nodiscard]] Wide time_of_moved(std::int64_t index) const {
    return (static_cast<Wide>(index) * kept) + ((static_cast<Wide>(random.bits(index)) * kept) >> 64);
  }

  std::int64_t operator()(std::int64_t row) const {
    if (row >= kept)
      return row - kept + static_cast<std::int64_t>((time_of_moved(row - kept) + moved - 1) / moved);
    const Wide time = static_cast<Wide>(row) * moved;
    const auto stretch = static_cast<std::int64_t>(time / kept);
    return row + stretch + (time_of_moved(stretch) <= time ? 1 : 0);
  }
};

class SiftedRows final : public ReorderedRows<Sifting> {
 public:
  using ReorderedRows::ReorderedRows;

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    // The moved rows lie far apart. Unannounced, each would bring a long stretch of the file with it.
    for (const std::int64_t row : rows) {
      if (row >= order().kept) source().will_read({.first = order()(row), .count = 1});
    }
    ReorderedRows::gather(rows, out);
  }

  void will_read(RowRange rows) const override {
    const std::int64_t end = std::min(rows.first + rows.count, order().kept);
    if (rows.first >= end) return;
    source().will_read({.first = order()(rows.first), .count = order()(end - 1) + 1 - order()(rows.first)});
  }
};

struct Original {
  int copies;
  std::int64_t operator()(std::int64_t row) const { return row / copies; }
};

class NoisyRows final : public ReorderedRows<Original> {
 public:
  NoisyRows(const RowSource& source, int copies, double deviation, math::Random random)
      : ReorderedRows(borrowed(source), source.shape().rows * copies, {copies}),
        random_(random),
        scale_(static_cast<float>(deviation * std::sqrt(12.0) / 256)) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    ReorderedRows::gather(rows, out);
    const int width = shape().inputs;
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      float* values = out.inputs + (i * out.input_stride);
      // Uniform noise, from a byte each.
      std::uint64_t bits = 0;
      for (int k = 0; k < width; ++k, bits >>= 8) {
        if (k % 8 == 0) bits = random_.bits((rows[i] * width) + k);
        values[k] += scale_ * (static_cast<float>(bits & 255) - 127.5F);
      }
    }
  }

 private:
  math::Random random_;
  float scale_;
};

}  // namespace

std::unique_ptr<RowSource> noisy_rows(const RowSource& source, int copies, double deviation,
                                      math::Random random) {
  return std::make_unique<NoisyRows>(source, copies, deviation, random);
}

std::unique_ptr<RowSource> mixed_rows(std::unique_ptr<RowSource> source, math::Random random) {
  const math::Permutation order(source->shape().rows, random);
  return std::make_unique<ReorderedRows<math::Permutation>>(std::move(source), order.size(), order);
}

std::unique_ptr<RowSource> sifted_rows(std::unique_ptr<RowSource> source, std::int64_t count,
                                       math::Random random) {
  const std::int64_t rows = source->shape().rows;
  return std::make_unique<SiftedRows>(std::move(source), rows,
                                      Sifting{.kept = rows - count, .moved = count, .random = random});
}

std::unique_ptr<RowSource> listed_rows(std::unique_ptr<RowSource> source,
                                       std::span<const std::int64_t> order) {
  const auto look_up = [order](std::int64_t row) { return order[row]; };
  return std::make_unique<ReorderedRows<decltype(look_up)>>(std::move(source), std::ssize(order), look_up);
}

std::unique_ptr<RowSource> kept_if_small(std::unique_ptr<RowSource> source, Communicator* ranks) {
  RowShape shape = source->shape();
  if (shape.rows * (shape.inputs + shape.targets) > most_values_to_keep) return source;
  shape.block_bits = 0;
  auto kept = std::make_unique<DenseRows>(shape);
  read_own_part(ranks, shape.rows, [&](RowRange own) { kept->copy(*source, own, own.first); });
  // The other ranks' rows are still zero here.
  if (ranks != nullptr) ranks->sum({kept->row(0), kept->row(shape.rows)});
  return kept;
}

DenseRows sample_rows(const RowSource& source, std::int64_t count, math::Random random, RowRange left_out) {
  const std::int64_t rows = source.shape().rows - left_out.count;
  const math::EpochOrder order({.training_rows = rows}, {.seed = random.bits(0), .held_out = left_out}, 0);
  for (std::int64_t i = 0; source.shape().block_bits > 0 && i < std::min(count, rows); ++i) {
    source.will_read({.first = order(i), .count = 1});
  }
  return DenseRows::copy_of(ReorderedRows(borrowed(source), std::min(count, rows), order));
}

}  // namespace hingefit
