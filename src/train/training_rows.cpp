#include "train/training_rows.hpp"

#include <algorithm>
#include <array>

#include "support/ranks.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t most_values_to_keep = std::int64_t{4} << 20;

// Of `count` rows from all over a source.
RowShape scattered(const RowSource& source, std::int64_t count) {
  RowShape shape = source.shape();
  shape.rows = count;
  shape.block_bits = 0;
  return shape;
}

// Row i is the source's row order(i).
template <class Order>
class ReorderedRows : public RowSource {
 public:
  ReorderedRows(std::shared_ptr<const RowSource> source, const RowShape& shape, Order order)
      : RowSource(shape), order_(order), source_(std::move(source)) {}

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

// For an order that moves some rows to the end, and leaves the rest as neighbours.
template <class Order>
class MovedRows final : public ReorderedRows<const Order&> {
 public:
  MovedRows(const std::shared_ptr<const RowSource>& rows, const Order& order)
      : ReorderedRows<const Order&>(rows, shape_of(*rows, order), order) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    const Order& order = this->order();
    // The moved rows lie far apart. Unannounced, each would bring a long stretch of the file with it.
    for (const std::int64_t row : rows) {
      if (row >= order.kept) this->source().will_read({.first = order(row), .count = 1});
    }
    ReorderedRows<const Order&>::gather(rows, out);
    if constexpr (std::same_as<Order, FoldedOrder>) {
      if (!order.has_padding() || out.targets == nullptr) return;
      if (!this->source().shape().weighted) std::fill_n(out.weights, rows.size(), 1.0F);
      for (std::size_t i = 0; i < rows.size(); ++i)
        out.weights[i] = order.is_padding(rows[i]) ? 0 : out.weights[i];
    }
  }

  void will_read(RowRange rows) const override {
    const Order& order = this->order();
    const std::int64_t end = std::min(rows.first + rows.count, order.kept);
    if (rows.first >= end) return;
    this->source().will_read({.first = order(rows.first), .count = order(end - 1) + 1 - order(rows.first)});
  }

 private:
  static RowShape shape_of(const RowSource& rows, const Order& order) {
    RowShape shape = rows.shape();
    shape.rows = order.size();
    if constexpr (std::same_as<Order, FoldedOrder>) shape.weighted |= order.has_padding();
    return shape;
  }
};

struct Original {
  int copies;
  std::int64_t operator()(std::int64_t row) const { return row / copies; }
};

class NoisyRows final : public ReorderedRows<Original> {
 public:
  NoisyRows(const RowSource& source, int copies, double deviation, math::Random random)
      : ReorderedRows(borrowed(source), scattered(source, source.shape().rows * copies), {copies}),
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

std::unique_ptr<RowSource> reordered_rows(std::unique_ptr<RowSource> source, const RowOrder& order) {
  const auto apply = [&]<class Order>(const Order& map) -> std::unique_ptr<RowSource> {
    if constexpr (std::same_as<Order, std::monostate>) {
      return std::move(source);
    } else if constexpr (requires { map.kept; }) {
      return std::make_unique<MovedRows<Order>>(std::move(source), map);
    } else {
      const RowShape shape = scattered(*source, map.size());
      return std::make_unique<ReorderedRows<const Order&>>(std::move(source), shape, map);
    }
  };
  return std::visit(apply, order);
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

std::unique_ptr<RowSource> drawn_rows(const RowSource& source, std::int64_t count, math::Random random,
                                      RowRange left_out) {
  const std::int64_t rows = source.shape().rows - left_out.count;
  const math::EpochOrder order({.training_rows = rows}, {.seed = random.bits(0), .held_out = left_out}, 0);
  for (std::int64_t i = 0; source.shape().block_bits > 0 && i < std::min(count, rows); ++i) {
    source.will_read({.first = order(i), .count = 1});
  }
  return std::make_unique<ReorderedRows<math::EpochOrder>>(borrowed(source),
                                                           scattered(source, std::min(count, rows)), order);
}

DenseRows sample_rows(const RowSource& source, std::int64_t count, math::Random random, RowRange left_out) {
  return DenseRows::copy_of(*drawn_rows(source, count, random, left_out));
}

}  // namespace hingefit
