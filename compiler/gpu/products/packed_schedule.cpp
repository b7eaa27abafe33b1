// A few rows times packed weights, where only the reading of those counts. A team of threads shares
// the depth of a few columns, and each thread loads whole spans of codes as vectors.
#include <algorithm>
#include <bit>

#include "compiler/gpu/products/product_schedule.h"
#include "compiler/gpu/teams.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/packed_weights.h"
#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/views.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

/// They share each load of the rows, which are many times the bytes of a column's codes.
constexpr int kColumnsPerTeam = 2;

class PackedSchedule {
 public:
  PackedSchedule(const Node& fusion, const Node& product, int rows)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        elements_(frame_.region()),
        product_(product),
        dot_(geometry_of(product)),
        shape_(dot_),
        weights_(under_views(dot_.operands[1])),
        rows_(rows),
        span_length_(product.integer("span")),
        spans_(floor_div(shape_.channels, span_length_).constant()),
        teams_{static_cast<int>(
            std::bit_floor(static_cast<uint64_t>(std::min<int64_t>(spans_, kWarp))))} {
    elements_.enter(product);
  }

  Kernel emit() {
    Site site(frame_);
    const Size thread = bound_index(site, kBlockThreads, frame_.thread());
    const int64_t per_block = int64_t{teams_.per_block()} * kColumnsPerTeam;
    const kir::Value first =
        (frame_.block() * per_block) + site.value(teams_.team(thread) * kColumnsPerTeam);
    // Those past the end repeat the last, since all threads take part in the sums.
    for (int i = 0; i < kColumnsPerTeam; ++i)
      columns_.push_back(
          bound_index(site, shape_.columns, min(first + i, site.value(shape_.columns - 1))));
    const kir::Value member = site.value(teams_.member(thread));
    const kir::Values zeros(static_cast<size_t>(rows_) * kColumnsPerTeam,
                            builder_.real(Scalar::f32, 0));
    kir::Values sums = builder_.for_loop(
        member, builder_.index(spans_), teams_.size, zeros,
        [&](kir::Value span, const kir::Values& so_far) {
          Site at = Site::inside(site);
          return add_span(at, bound_index(at, spans_, span), so_far);
        },
        true);
    for (kir::Value& sum : sums)
      sum = teams_.join(site, thread, sum, [](kir::Value a, kir::Value b) { return a + b; });
    // The members share out the results.
    builder_.for_steps(
        member, builder_.index(std::ssize(sums)), teams_.size, [&](kir::Value number) {
          kir::Value sum = sums[0];
          for (int64_t i = 1; i < std::ssize(sums); ++i)
            sum = select(equal(number, i), sums[i], sum);
          const kir::Value row = number / kColumnsPerTeam;
          const kir::Value column = first + (number - (row * kColumnsPerTeam));
          builder_.when(
              (row < site.value(shape_.row_count())) & (column < site.value(shape_.columns)),
              [&] { finish(site, row, column, sum); });
        });
    return frame_.finish_grid(ceil_div(shape_.columns, per_block), kBlockThreads);
  }

 private:
  /// Loads that many elements of an operand in vectors, for `site` to find.
  void preload(Site& site, Value operand, int64_t count,
               const std::function<Index(const Size&)>& index_at) {
    const auto lanes =
        static_cast<int>(std::min(kVectorBytes / byte_width(operand.dtype()), count));
    for (int64_t first = 0; first < count; first += lanes) {
      Site at = Site::inside(site);
      const Size within = frame_.fresh_index(count);
      at.spread(within, first, lanes);
      const kir::Values each =
          scalars_of(splat(elements_.compute(at, operand, index_at(within)), lanes));
      for (int i = 0; i < lanes; ++i) site.remember(operand, index_at(first + i), each[i]);
    }
  }

  kir::Values add_span(Site& site, const Size& span, kir::Values sums) {
    const int64_t words = span_length_ / codes_per_step(product_.integer("bits"));
    for (const Size& column : columns_) {
      preload(site, product_.operands[1], words,
              [&](const Size& word) { return Index{column, (span * words) + word, 0}; });
    }
    for (int row = 0; row < rows_; ++row) {
      const Size own =
          bound_index(site, shape_.row_count(), site.value(min(row, shape_.row_count() - 1)));
      const auto index_at = [&](const Size& within) {
        return ProductIndices(dot_, {0, own, {}, (span * span_length_) + within, 0}).left.index;
      };
      preload(site, product_.operands[0], span_length_, index_at);
      for (int64_t i = 0; i < span_length_; ++i) {
        const kir::Value element = elements_.compute(site, product_.operands[0], index_at(i));
        for (int column = 0; column < kColumnsPerTeam; ++column) {
          kir::Value& sum = sums[(row * kColumnsPerTeam) + column];
          sum = mul_add(
              element,
              elements_.compute(site, weights_, {columns_[column], (span * span_length_) + i}),
              sum);
        }
      }
    }
    return sums;
  }

  void finish(const Site& site, kir::Value row, kir::Value column, kir::Value sum) {
    Site at = Site::inside(site);
    const Index place = {bound_index(at, shape_.row_count(), row),
                         bound_index(at, shape_.columns, column)};
    const Region& region = frame_.region();
    const Index result = ProductIndices(dot_, {0, place[0], {}, 0, place[1]}).result;
    const Survey survey = Elements::survey(frame_.fusion(), root_index(region, product_, result),
                                           place, {}, &product_);
    at.remember(product_.result(), std::nullopt, kir::rounded(product_.type().dtype, sum));
    for (size_t i = 0; i < region.results.size(); ++i)
      elements_.store_result(at, i, survey.visits.at(region.results[i].node).index);
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Elements elements_;
  const Node& product_;
  const Node& dot_;
  ProductShape shape_;
  Value weights_;  // [columns, depth]
  int rows_;
  int64_t span_length_;
  int64_t spans_;
  Teams teams_;
  Index columns_;  // this thread's
};

}  // namespace

Variant schedule_packed_rows(const Node& fusion, const Node& product, int rows) {
  return one_launch(PackedSchedule(fusion, product, rows).emit());
}

}  // namespace brz::gpu
