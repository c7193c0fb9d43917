#include "train/training_rows.hpp"

#include <algorithm>
#include <array>

namespace hingefit {
namespace {

constexpr std::int64_t most_values_to_keep = std::int64_t{4} << 20;

// The first `count` rows of a source, in a keyed order.
class MixedRows final : public RowSource {
 public:
  MixedRows(std::shared_ptr<const RowSource> source, std::int64_t count, math::Random random)
      : RowSource(with_rows(source->shape(), count)),
        order_(source->shape().rows, random),
        source_(std::move(source)) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    in_parts(rows, [&](std::span<const std::int64_t> part, std::int64_t done) {
      source_->gather(part, out.from(done));
    });
  }
  void prefetch(std::span<const std::int64_t> rows) const override {
    in_parts(rows,
             [&](std::span<const std::int64_t> part, std::int64_t /*done*/) { source_->prefetch(part); });
  }

 private:
  static RowShape with_rows(RowShape shape, std::int64_t rows) {
    shape.rows = rows;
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

  math::Permutation order_;
  std::shared_ptr<const RowSource> source_;
};

}  // namespace

std::unique_ptr<RowSource> arrange_rows(std::unique_ptr<RowSource> source,
                                        std::optional<math::Random> mixing) {
  const RowShape shape = source->shape();
  if (mixing) source = std::make_unique<MixedRows>(std::move(source), shape.rows, *mixing);
  if (shape.rows * (shape.inputs + shape.targets) > most_values_to_keep) return source;
  return std::make_unique<DenseRows>(DenseRows::copy_of(*source));
}

DenseRows sample_rows(const RowSource& source, std::int64_t count, math::Random random) {
  const std::shared_ptr<const RowSource> borrowed(std::shared_ptr<void>(), &source);
  return DenseRows::copy_of(MixedRows(borrowed, std::min(count, source.shape().rows), random));
}

}  // namespace hingefit
