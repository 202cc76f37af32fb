// What a wrapper does to an image before the first convolution goes into its weights: scales, shifts and the order of
// the channels.

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::optimize {
namespace {

constexpr int64_t kMostImageChannels = 16;

/// A channel of the source, times a scale, plus a shift.
struct Channel {
  int64_t index = 0;
  double scale = 1;
  double shift = 0;
};

struct Preprocessed {
  Value source;  // An input of the graph, whose dtype may be another.
  Ints order;    // How the source is transposed.
  std::vector<Channel> channels;
};

std::optional<Preprocessed> trace_channels(Value x, int64_t axis, int depth);

bool is_image_source(Value x) {
  for (; is_rearranging(x.node().op); x = x.node().input(0)) {
  }
  return x.node().op == Op::kInput;
}

std::optional<Preprocessed> through_arithmetic(const Node& node, int64_t axis, int depth) {
  const size_t side = foldable(node.input(1)) ? 1 : 0;
  const Value numbers = node.input(side), x = node.input(1 - side);
  if (!foldable(numbers) || !is_floating(x.dtype()) || x.shape() != node.output().shape() ||
      (side == 0 && node.op == Op::kDiv))
    return std::nullopt;
  const int64_t own_axis = axis - (x.rank() - numbers.rank());
  if (numbers.numel() != 1 && (own_axis < 0 || numbers.size(own_axis) != numbers.numel())) return std::nullopt;
  std::optional<Preprocessed> found = trace_channels(x, axis, depth);
  const std::vector<double> values = found ? numbers.constant()->doubles() : std::vector<double>();
  for (size_t i = 0; found && i < found->channels.size(); ++i) {
    Channel& channel = found->channels[i];
    const double number = values[values.size() == 1 ? 0 : i];
    const bool is_reversed = node.op == Op::kSub && side == 0;
    const double factor = node.op == Op::kMul ? number : node.op == Op::kDiv ? 1 / number : is_reversed ? -1 : 1;
    channel.scale *= factor;
    channel.shift = channel.shift * factor + (node.op == Op::kAdd || is_reversed ? number
                                              : node.op == Op::kSub              ? -number
                                                                                 : 0);
  }
  return found;
}

/// The channels that a Gather, a Slice or a Split picks, found by running it on their numbers.
std::optional<Ints> picked_channels(Value result, int64_t axis) {
  const Node& node = result.node();
  const Value x = node.input(0);
  if (x.rank() != result.rank() || without(x.shape(), axis) != without(result.shape(), axis)) return std::nullopt;
  if (!x.size(axis).is_static() || !known_le(x.size(axis), kMostImageChannels)) return std::nullopt;
  const bool is_on_axis =
      node.op == Op::kSlice ? node.input(3) && known_ints(node.input(3)) == Ints{axis} : node.get_int("axis") == axis;
  if (!is_on_axis || !std::all_of(node.inputs.begin() + 1, node.inputs.end(), foldable)) return std::nullopt;
  Values inputs = node.inputs;
  inputs[0] = reshape(arange(x.size(axis)), with_size(Shape(x.rank(), 1), axis, x.size(axis)));
  return known_ints(Builder::current().emit_like(node, inputs).at(result.data().index));
}

std::optional<Preprocessed> through_concat(const Node& node, int64_t axis, int depth) {
  std::optional<Preprocessed> all;
  for (const Value part : node.inputs) {
    const std::optional<Preprocessed> found = trace_channels(part, axis, depth);
    if (!found || (all && (found->source != all->source || found->order != all->order))) return std::nullopt;
    if (!all) all = Preprocessed{found->source, found->order, {}};
    all->channels.insert(all->channels.end(), found->channels.begin(), found->channels.end());
  }
  return all;
}

std::optional<Preprocessed> trace_channels(Value x, int64_t axis, int depth) {
  const Node& node = x.node();
  if (--depth < 0 || !x.size(axis).is_static() || !known_le(x.size(axis), kMostImageChannels)) return std::nullopt;
  if (node.op == Op::kAdd || node.op == Op::kSub || node.op == Op::kMul || node.op == Op::kDiv)
    return through_arithmetic(node, axis, depth);
  if (node.op == Op::kConcat) {
    const bool fits = node.get_int("axis") == axis && std::ssize(node.inputs) <= kMostImageChannels;
    return fits ? through_concat(node, axis, depth / 2) : std::nullopt;
  }
  if (node.op == Op::kCast) {
    const bool is_exact =
        node.input(0).dtype() == DType::kUInt8 && is_floating(x.dtype()) && byte_width(x.dtype()) >= 4;
    return is_exact ? trace_channels(node.input(0), axis, depth) : std::nullopt;
  }
  if (node.op == Op::kTranspose) {
    const Ints order = node.get_ints("perm");
    std::optional<Preprocessed> found = trace_channels(node.input(0), order[axis], depth);
    const Ints inner = found ? found->order : Ints();
    for (size_t i = 0; i < inner.size(); ++i) found->order[i] = inner[order[i]];
    return found;
  }
  if (node.op == Op::kGather || node.op == Op::kSlice || node.op == Op::kSplit) {
    const std::optional<Ints> picks = picked_channels(x, axis);
    const std::optional<Preprocessed> all = picks ? trace_channels(node.input(0), axis, depth) : std::nullopt;
    if (!all) return std::nullopt;
    Preprocessed found{all->source, all->order, {}};
    for (const int64_t pick : *picks) found.channels.push_back(all->channels.at(pick));
    return found;
  }
  if (!is_image_source(x)) return std::nullopt;
  Preprocessed found{x, iota(0, x.rank()), {}};
  for (const int64_t index : iota(0, x.size(axis).value())) found.channels.push_back({index});
  return found;
}

/// Each channel once, and no factor that is there to round or to overflow.
bool can_fold(const Preprocessed& found) {
  Ints indices;
  for (const Channel& channel : found.channels) {
    if (!(std::abs(channel.scale) > 1e-6 && std::abs(channel.scale) < 1e5 && std::abs(channel.shift) < 1e3))
      return false;
    indices.push_back(channel.index);
  }
  std::sort(indices.begin(), indices.end());
  return found.source.size(found.order[1]) == indices.size() && indices == iota(0, std::ssize(indices));
}

Value fold_preprocessing(Node& node) {
  constexpr int kMostPreparingSteps = 16;
  const Value x = node.input(0), weight = node.input(1), bias = node.input(2);
  const DType dtype = x.dtype();
  if ((dtype != DType::kFloat32 && dtype != DType::kFloat64) || node.get_int("group") != 1 || !has_one_use(x))
    return {};
  if (!foldable(weight) || !has_one_use(weight) || (bias && !foldable(bias))) return {};
  const std::optional<Preprocessed> found = trace_channels(x, 1, kMostPreparingSteps);
  if (!found || !can_fold(*found)) return {};
  // Padding stands for zeros after the shift, so a padded convolution keeps one Add in front.
  const Ints pads = node.get_ints("pads");
  const bool is_padded = std::any_of(pads.begin(), pads.end(), [](int64_t pad) { return pad != 0; });
  const int64_t count = std::ssize(found->channels);
  Ints places(count);
  std::vector<double> scales(count), offsets(count);  // Both by the source's channels.
  for (int64_t place = 0; place < count; ++place) {
    const Channel& channel = found->channels[place];
    places[channel.index] = place;
    scales[channel.index] = channel.scale;
    offsets[channel.index] = channel.shift / channel.scale;
  }
  const bool has_shift = std::count(offsets.begin(), offsets.end(), 0) < count;
  if (places == iota(0, count) && std::count(scales.begin(), scales.end(), 1) == count && (is_padded || !has_shift))
    return {};
  const Ints along_channels = to_ints(with_size(Shape(x.rank() - 1, 1), 0, count));
  const Value offset = constant(dtype, along_channels, offsets);
  const Value folded = op::Gather(weight, ints(places), {.axis = 1}) * constant(dtype, along_channels, scales);
  Value image = cast(transpose(found->source, found->order), dtype), new_bias = bias;
  if (has_shift && is_padded) image = image + offset;
  if (has_shift && !is_padded) {
    const Value gained = reduce_sum(folded * offset, iota(1, weight.rank()));
    new_bias = bias ? bias + gained : gained;
  }
  return folded.constant() && (!new_bias || new_bias.constant()) ? reapply(node, {image, folded, new_bias}) : Value();
}

}  // namespace

void add_preprocessing(Patterns& patterns) { patterns.add(Op::kConv, fold_preprocessing); }

}  // namespace pt2onnx::optimize
