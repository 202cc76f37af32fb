// Convolutions and pools pad for themselves.

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "optimize/reshapes.h"

namespace pt2onnx::optimize {
namespace {

bool are_all_zero(const Ints& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](int64_t number) { return number == 0; });
}

/// What a Pad adds to the spatial axes, as a convolution lists it, if it adds `fill` and does nothing else.
std::optional<Ints> spatial_padding(const Node& pad, double fill) {
  const std::optional<Ints> pads = known_ints(pad.input(1));
  const bool has_fill = pad.input(2) ? is_all(pad.input(2), fill) : fill == 0;
  if (!pads || !has_fill || pad.get_string("mode") != "constant") return std::nullopt;
  const int64_t rank = pad.output().rank();
  Ints spatial;
  for (int64_t i = 0; i < 2 * rank; ++i) {
    const bool is_spatial = i % rank >= 2;
    if ((*pads)[i] < 0 || (!is_spatial && (*pads)[i] != 0)) return std::nullopt;
    if (is_spatial) spatial.push_back((*pads)[i]);
  }
  return spatial;
}

/// Runtimes want every window of a pool to hold some of the input, and round a padded size up in their own ways.
bool pool_accepts(const Node& pool, const Ints& pads) {
  const Ints kernel = pool.get_ints("kernel_shape");
  const Ints dilations = pool.get_ints("dilations");
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] >= kernel[i % kernel.size()]) return false;
  }
  const bool ignores_own_padding =
      pool.op == Op::kAveragePool && pool.get_int("count_include_pad") == 0 && !are_all_zero(pool.get_ints("pads"));
  return !ignores_own_padding && pool.get_int("ceil_mode") == 0 &&
         std::all_of(dilations.begin(), dilations.end(), [](int64_t dilation) { return dilation == 1; });
}

Value absorb_padding(Node& node) {
  const Node* pad = producer(node.input(0), Op::kPad);
  std::optional<Ints> pads = pad ? spatial_padding(*pad, node.op == Op::kMaxPool ? -INFINITY : 0) : std::nullopt;
  if (!pads) return {};
  // Padding may be all that an empty image has.
  const Shape image = subshape(pad->input(0).shape(), 2);
  if (std::any_of(image.begin(), image.end(), [](Dim size) { return size == 0; })) return {};
  const Ints own = node.get_ints("pads");
  for (size_t i = 0; i < own.size(); ++i) (*pads)[i] += own[i];
  if (node.op != Op::kConv && !pool_accepts(node, *pads)) return {};

  Node padded{.op = node.op, .inputs = node.inputs, .attributes = node.attributes};
  padded.set("pads", *std::move(pads));
  if (node.op == Op::kAveragePool) padded.set("count_include_pad", int64_t{1});
  return reapply_to(padded, 0, pad->input(0));
}

/// PyTorch pads in some modes only with leading axes of size 1, which ONNX does not need.
Value pad_without_leading_ones(Node& node) {
  const Value x = before_reshaping(node.input(0));
  const int64_t added = node.output().rank() - x.rank();
  std::optional<Ints> pads = added > 0 && x.rank() > 0 ? known_ints(node.input(1)) : std::nullopt;
  if (!pads || !has_one_use(node.input(0)) || node.input(0).shape() != join(Shape(added, 1), x.shape())) return {};
  for (const int64_t first : {node.output().rank(), int64_t{0}}) {
    if (!are_all_zero({pads->begin() + first, pads->begin() + first + added})) return {};
    pads->erase(pads->begin() + first, pads->begin() + first + added);
  }
  return unsqueeze(reapply(node, {x, ints(*pads), node.input(2)}), iota(0, added));
}

/// Only worth it where the axes are dropped again afterwards.
Value pad_at_the_final_rank(Node& node) {
  Node* pad = sole_producer(node.input(0), Op::kPad);
  const Value padded = pad ? pad_without_leading_ones(*pad) : Value();
  return padded ? reapply_to(node, 0, padded) : Value();
}

}  // namespace

void add_padding(Patterns& patterns) {
  patterns.add({Op::kConv, Op::kAveragePool, Op::kMaxPool}, absorb_padding);
  patterns.add_where(is_reshaping, pad_at_the_final_rank);
}

}  // namespace pt2onnx::optimize
