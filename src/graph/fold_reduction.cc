// Folding the operators that combine many elements into one. They are computed at once, streaming their input.

#include <algorithm>
#include <cmath>

#include "graph/fold_rules.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::inline graph {
namespace {

/// Floats add up in double, so that the result is the exact one, rounded.
template <typename Body>
Folded with_accumulator(DType dtype, const Body& body) {
  if (dtype == DType::kUInt64) return std::nullopt;
  return is_floating(dtype) ? body(double{}) : body(int64_t{});
}

/// The order of axes that puts these last.
Ints moving_to_back(const Ints& axes, int64_t rank) {
  Ints order = iota(0, rank);
  std::stable_partition(order.begin(), order.end(),
                        [&](int64_t axis) { return std::find(axes.begin(), axes.end(), axis) == axes.end(); });
  return order;
}

template <typename Lane>
Lane sum_of_products(Lane total, Lane a, Lane b) {
  return static_cast<Lane>(wrapping(total) + wrapping(a) * wrapping(b));
}

template <typename Lane>
Lane accumulate(Op op, Lane total, Lane x, bool is_first) {
  switch (op) {
    case Op::kReduceMax:
      return is_first || x > total || std::isnan(x) ? x : total;
    case Op::kReduceMin:
      return is_first || x < total || std::isnan(x) ? x : total;
    case Op::kReduceProd:
      return sum_of_products<Lane>(0, total, x);
    case Op::kReduceL1:
      return sum_of_products<Lane>(total, x, x < 0 ? -1 : 1);
    case Op::kReduceL2:
      return sum_of_products(total, x, x);
    default:
      return sum_of_products<Lane>(total, x, 1);
  }
}

Folded fold_reduce(const FoldedNode& n) {
  const Op op = n.node.op;
  const Constant& source = n.input(0);
  const int64_t rank = std::ssize(source.sizes());
  const int64_t count = element_count(n.sizes);
  const int64_t length = source.numel() / count;
  if (length == 0 && op != Op::kReduceSum && op != Op::kReduceProd) return std::nullopt;
  if (!is_floating(n.dtype) && (op == Op::kReduceMean || op == Op::kReduceL2)) return std::nullopt;
  const bool has_axes = n.has_input(1) && n.input(1).numel() > 0;
  const Ints axes = has_axes ? wrap_axes(n.input(1).ints(), rank) : iota(0, rank);
  return with_accumulator(n.dtype, [&]<typename Lane>(Lane /*lane*/) {
    std::vector<Lane> totals(count, op == Op::kReduceProd ? 1 : 0);
    auto total = totals.begin();
    int64_t seen = 0;
    for_each_element<Lane>(transposed(source, moving_to_back(axes, rank)), [&](Lane x) {
      *total = accumulate(op, *total, x, seen == 0);
      if (++seen < length) return;
      if (op == Op::kReduceMean) *total /= static_cast<Lane>(length);
      if (op == Op::kReduceL2) *total = static_cast<Lane>(std::sqrt(*total));
      seen = 0;
      ++total;
    });
    return from_lane(n.dtype, n.sizes, totals);
  });
}

/// Calls `visit` with each line of the elements along one axis, and the places that they come from.
template <typename Lane, typename Visit>
void for_each_line(const Constant& source, int64_t axis, const Visit& visit) {
  const std::vector<Lane> elements = to_lane<Lane>(source);
  Layout starts = Layout::row_major(source.sizes());
  const int64_t length = std::exchange(starts.sizes[axis], 1);
  std::vector<Lane> line(length);
  starts.for_each([&](int64_t start) {
    for (int64_t i = 0; i < length; ++i) line[i] = elements[start + i * starts.strides[axis]];
    visit(line, start, starts.strides[axis]);
  });
}

/// The result of an operator that changes each line along one axis in place.
template <typename Lane, typename Change>
Constant with_changed_lines(const FoldedNode& n, int64_t axis, const Change& change) {
  std::vector<Lane> result(element_count(n.sizes));
  for_each_line<Lane>(n.input(0), axis, [&](std::vector<Lane>& line, int64_t start, int64_t stride) {
    change(line);
    for (int64_t i = 0; i < std::ssize(line); ++i) result[start + i * stride] = line[i];
  });
  return from_lane(n.dtype, n.sizes, result);
}

Folded fold_cum_sum(const FoldedNode& n) {
  const bool is_reversed = n.node.get_int("reverse") != 0;
  const bool is_exclusive = n.node.get_int("exclusive") != 0;
  return with_accumulator(n.dtype, [&]<typename Lane>(Lane /*lane*/) {
    return with_changed_lines<Lane>(n, wrap_axis(n.input(1).ints()[0], n.rank()), [&](std::vector<Lane>& line) {
      Lane total = 0;
      for (size_t i = 0; i < line.size(); ++i) {
        Lane& x = line[is_reversed ? line.size() - 1 - i : i];
        const Lane before = std::exchange(total, sum_of_products<Lane>(total, x, 1));
        x = is_exclusive ? before : total;
      }
    });
  });
}

Constant fold_softmax(const FoldedNode& n) {
  return with_changed_lines<double>(n, n.node.get_int("axis"), [&](std::vector<double>& line) {
    const double greatest = *std::max_element(line.begin(), line.end());
    double total = 0;
    for (const double x : line) total += std::exp(x - greatest);
    for (double& x : line) {
      x = n.node.op == Op::kSoftmax ? std::exp(x - greatest) / total : x - greatest - std::log(total);
    }
  });
}

Folded fold_arg_extreme(const FoldedNode& n) {
  const Constant& source = n.input(0);
  if (source.numel() == 0 || !all_elements<double>(source, [](double x) { return !std::isnan(x); })) return {};
  const bool takes_last = n.node.get_int("select_last_index") != 0;
  return with_accumulator(source.dtype(), [&]<typename Lane>(Lane /*lane*/) {
    Ints indices;
    for_each_line<Lane>(source, n.node.get_int("axis"), [&](std::vector<Lane>& line, int64_t, int64_t) {
      if (takes_last) std::reverse(line.begin(), line.end());
      const auto found = n.node.op == Op::kArgMax ? std::max_element(line.begin(), line.end())
                                                  : std::min_element(line.begin(), line.end());
      indices.push_back(takes_last ? line.end() - found - 1 : found - line.begin());
    });
    return Constant::from_ints(n.dtype, n.sizes, indices);
  });
}

Folded matrix_product(const FoldedNode& n, Constant a, Constant b) {
  const int64_t vector_count = (a.sizes().size() == 1 ? 1 : 0) + (b.sizes().size() == 1 ? 1 : 0);
  if (a.sizes().size() == 1) a = reshaped(a, {1, a.numel()});
  if (b.sizes().size() == 1) b = reshaped(b, {b.numel(), 1});
  const int64_t rows = a.sizes().end()[-2];
  const int64_t depth = a.sizes().back();
  const int64_t columns = b.sizes().back();
  const int64_t count = element_count(n.sizes);
  if (depth > kMostEagerElements / count) return std::nullopt;
  const auto batched = [&](const Constant& matrix) {
    Ints sizes(n.sizes.begin(), n.sizes.end() - (2 - vector_count));
    sizes.insert(sizes.end(), matrix.sizes().end() - 2, matrix.sizes().end());
    return expanded(matrix, sizes);
  };
  return with_accumulator(n.dtype, [&]<typename Lane>(Lane /*lane*/) {
    const std::vector<Lane> left = to_lane<Lane>(batched(a));
    const std::vector<Lane> right = to_lane<Lane>(batched(b));
    std::vector<Lane> product(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = i / columns;
      for (int64_t k = 0; k < depth; ++k) {
        const Lane factor = right[(row / rows * depth + k) * columns + i % columns];
        product[i] = sum_of_products(product[i], left[row * depth + k], factor);
      }
    }
    return from_lane(n.dtype, n.sizes, product);
  });
}

Folded fold_gemm(const FoldedNode& n) {
  const auto operand = [&](size_t index, IntName flag) {
    return n.node.get_int(flag) != 0 ? transposed(n.input(index), {1, 0}) : n.input(index);
  };
  if (!is_floating(n.dtype)) return std::nullopt;
  const Folded product = matrix_product(n, operand(0, "transA"), operand(1, "transB"));
  if (!product) return std::nullopt;
  const double alpha = n.node.get_float("alpha");
  const double beta = n.node.get_float("beta");
  const Constant addend = n.has_input(2) && beta != 0 ? n.input(2) : Constant::from_ints(n.dtype, {}, {0});
  return elementwise<double>(
      n.dtype, n.sizes, [=](double x, double c) { return alpha * x + beta * c; }, *product, addend);
}

}  // namespace

Folded fold_reduction(const FoldedNode& n) {
  if (element_count(n.sizes) > kMostEagerElements || n.node.inputs.empty()) return std::nullopt;
  const bool fits_in_memory = n.input(0).numel() <= kMostEagerElements;
  switch (n.node.op) {
    case Op::kReduceSum:
    case Op::kReduceMean:
    case Op::kReduceProd:
    case Op::kReduceMax:
    case Op::kReduceMin:
    case Op::kReduceL1:
    case Op::kReduceL2:
      return fold_reduce(n);
    case Op::kArgMax:
    case Op::kArgMin:
      return fits_in_memory ? fold_arg_extreme(n) : std::nullopt;
    case Op::kCumSum:
      return fold_cum_sum(n);
    case Op::kSoftmax:
    case Op::kLogSoftmax:
      return fold_softmax(n);
    case Op::kMatMul:
      return matrix_product(n, n.input(0), n.input(1));
    case Op::kGemm:
      return fold_gemm(n);
    default:
      return std::nullopt;
  }
}

}  // namespace pt2onnx::inline graph
