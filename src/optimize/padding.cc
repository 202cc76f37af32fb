// Convolutions and pools pad for themselves.

#include <algorithm>
#include <cmath>

#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx {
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
  padded.set(Attribute::of("pads", *std::move(pads)));
  if (node.op == Op::kAveragePool) padded.set(Attribute::of("count_include_pad", int64_t{1}));
  return reapply_to(padded, 0, pad->input(0));
}

}  // namespace

void add_padding(Patterns& patterns) { patterns.add({Op::kConv, Op::kAveragePool, Op::kMaxPool}, absorb_padding); }

}  // namespace pt2onnx
