// Each operator on padded tensors. The padding may hold anything, NaN and wild indices too, so it is filled wherever it
// could reach an element or stop the runtime.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "legalize/indices.h"
#include "legalize/padding/padding.h"

namespace pt2onnx::legalize {
namespace {

class PaddedNode {
 public:
  PaddedNode(const Node& node, Padding& padding) : node_(node), padding_(padding), x_(node.input(0)) {
    for (const Value input : node.inputs) twins_.push_back(padding.twin(input));
  }

  Replacement build() {
    if (node_.op == Op::kNonZero || node_.op == Op::kCompress) return search();
    if (node_.op >= Op::kInput || node_.output().is_sequence() || !node_.blocks.empty()) return {};
    room_ = padding_.room(node_.output().shape());
    if (std::any_of(room_.begin(), room_.end(), [](Dim size) { return size.is_unknown(); })) return {};
    if (has_trait(node_.op, Trait::kElementwise)) return elementwise();
    if (has_trait(node_.op, Trait::kReshaping)) return reshaping();
    if (has_trait(node_.op, Trait::kReduction)) return reduction();
    switch (node_.op) {
      case Op::kTranspose:
        return again();
      case Op::kExpand:
        return broadcasts(x_) ? Values{expand(twins_[0], room_)} : Values();
      case Op::kRange:
        return range();
      case Op::kGather:
      case Op::kGatherElements:
        return gather();
      case Op::kGatherND:
        return gather_rows();
      case Op::kScatterElements:
      case Op::kScatterND:
        return scatter();
      case Op::kConcat:
        return concatenation();
      case Op::kSlice:
        return slicing();
      case Op::kSoftmax:
      case Op::kLogSoftmax:
      case Op::kArgMax:
      case Op::kArgMin:
        return along_one_axis();
      case Op::kCumSum:
        twins_[0] = padding_.filled(x_, 0);
        return again();
      case Op::kMatMul:
      case Op::kGemm:
      case Op::kEinsum:
        return contraction();
      case Op::kSplit:
      case Op::kTopK:
        return varies(x_, node_.get_int("axis")) ? Values() : again();
      case Op::kLayerNormalization:
      case Op::kRMSNormalization:
        return again_if_only_axes_before(node_.get_int("axis"));
      case Op::kAttention:
      case Op::kAveragePool:
      case Op::kBatchNormalization:
      case Op::kConv:
      case Op::kConvTranspose:
      case Op::kGlobalAveragePool:
      case Op::kGlobalMaxPool:
      case Op::kGroupNormalization:
      case Op::kInstanceNormalization:
      case Op::kMaxPool:
        return again_if_only_axes_before(1);
      default:
        return {};
    }
  }

 private:
  bool varies(Value x, int64_t axis) const { return padding_.varies(x.size(axis)); }
  Values again() const { return Builder::current().emit_like(node_, twins_); }

  /// For layers that treat each place on those axes by itself.
  Values again_if_only_axes_before(int64_t end) const {
    for (const Value input : node_.inputs) {
      const Ints axes = padding_.varying_axes(input);
      if (!axes.empty() && (axes.back() >= end || input.rank() != x_.rank() || !broadcasts(input, end))) return {};
    }
    return padding_.varying_axes(x_).empty() ? Values() : again();
  }

  /// Whether the operand's first axes meet the result's alike in the twins. A varying size may be 1 in one of them
  /// only.
  bool broadcasts(Value operand, int64_t count = INT64_MAX) const {
    const Shape& result = node_.output().shape();
    for (int64_t axis = 0; operand && axis < std::min(operand.rank(), count); ++axis) {
      const Dim own = operand.size(axis), whole = result[axis + std::ssize(result) - operand.rank()];
      if ((padding_.varies(own) || padding_.varies(whole)) && own != whole && own != 1) return false;
    }
    return true;
  }

  Values search() {
    const bool is_compress = node_.op == Op::kCompress;
    if (is_compress && node_.find("axis") == nullptr) return {};
    const int64_t axis = is_compress ? node_.get_int("axis") : 1;
    const Value flags = cast(padding_.filled(node_.input(is_compress ? 1 : 0), 0), DType::kBool);
    const DimAtom* symbol = as_atom(node_.output().size(axis));
    if (symbol == nullptr || symbol->kind != DimAtom::Kind::kSymbol || !symbol->name.empty() || flags.rank() == 0)
      return {};
    if (padding_.is_bounded(symbol) || Builder::current().source_of(symbol).value != node_.output()) return {};
    const Found found = find_true(flatten(flags));
    padding_.bound(symbol, found.count, flags.numel());
    return {is_compress ? op::Gather(twins_[0], found.places, {.axis = axis}) : unravel(found.places, flags.shape())};
  }

  Values elementwise() {
    if (!std::all_of(node_.inputs.begin(), node_.inputs.end(), [&](Value x) { return broadcasts(x); })) return {};
    if ((node_.op == Op::kDiv || node_.op == Op::kMod) && is_integer(x_.dtype()))
      twins_[1] = padding_.filled(node_.input(1), 1);
    return again();
  }

  /// The elements stay in front if the varying axis leads those that it is merged with, or split into.
  Values reshaping() const {
    const Value y = node_.output();
    const Ints before = padding_.varying_axes(x_), after = padding_.varying_axes(y);
    if (before.size() != after.size() || product(room_) != twins_[0].numel()) return {};
    for (size_t i = 0; i < before.size(); ++i) {
      if (product(subshape(x_.shape(), 0, before[i])) != product(subshape(y.shape(), 0, after[i]))) return {};
    }
    return {reshape(twins_[0], room_)};
  }

  Values reduction() {
    std::optional<Ints> axes = node_.input(1) ? known_ints(node_.input(1)) : Ints();
    if (!axes || (axes->empty() && node_.get_int("noop_with_empty_axes") != 0)) return {};
    axes = axes->empty() ? all_axes(x_) : wrap_axes(*axes, x_.rank());
    const Scalar neutral = node_.op == Op::kReduceMax   ? lowest(x_.dtype())
                           : node_.op == Op::kReduceMin ? highest(x_.dtype())
                                                        : Scalar(node_.op == Op::kReduceProd ? 1 : 0);
    twins_[0] = padding_.filled(x_, *axes, neutral);
    if (node_.op != Op::kReduceMean || twins_[0] == padding_.twin(x_)) return again();
    Dim count = 1;
    for (const int64_t axis : *axes) count = count * padding_.count(x_.size(axis));
    const Value terms = cast(twins_[0], computation_dtype(x_.dtype()));
    return {cast(reduce_sum(terms, *axes, node_.get_int("keepdims") != 0) / count, x_.dtype())};
  }

  Values along_one_axis() {
    const bool is_position = node_.op == Op::kArgMax || node_.op == Op::kArgMin;
    if (is_position && node_.get_int("select_last_index") != 0) return {};
    const Scalar fill = node_.op == Op::kArgMin ? highest(x_.dtype()) : lowest(x_.dtype());
    twins_[0] = padding_.filled(x_, {node_.get_int("axis")}, fill);
    return again();
  }

  /// Zeros on both sides add nothing to a sum. Rows that only pass through need none.
  Values contraction() {
    const bool is_by_rows = node_.op != Op::kEinsum &&
                            padding_.varying_axes(x_) == padding_.varying_axes(node_.output()) &&
                            padding_.varying_axes(node_.input(1)).empty() && !varies(x_, -1) &&
                            (node_.op != Op::kGemm || node_.get_int("transA") == 0);
    // Only equal sizes may meet, which they do if all that vary are one.
    std::optional<Dim> common;
    for (const Value input : node_.inputs) {
      for (const int64_t axis : padding_.varying_axes(input)) {
        if (common.value_or(input.size(axis)) != input.size(axis)) return {};
        common = input.size(axis);
      }
    }
    if (node_.op != Op::kEinsum && x_.rank() > 0 && node_.input(1).rank() > 0) {
      const Value b = node_.input(1);
      const bool is_gemm = node_.op == Op::kGemm;
      const Dim left = x_.size(is_gemm && node_.get_int("transA") != 0 ? 0 : -1);
      const Dim right = b.size(b.rank() == 1 || (is_gemm && node_.get_int("transB") != 0) ? -1 : -2);
      if (left != right && (padding_.varies(left) || padding_.varies(right))) return {};
    }
    for (size_t i = 0; i < twins_.size() && !is_by_rows; ++i) twins_[i] = padding_.filled(node_.input(i), 0);
    return again();
  }

  Values range() const {
    if (!is_integer(x_.dtype())) return {};
    return {cast(arange(room_[0]), x_.dtype()) * twins_[2] + twins_[0]};
  }

  Value places_on(int64_t axis, Value index) {
    return varies(x_, axis) ? from_front(index, padding_.count(x_.size(axis))) : index;
  }

  /// Whether the twin of the indices is no longer than that of the data, on the axes that they do not index.
  bool fits_across(int64_t axis) const {
    const Ints varying = padding_.varying_axes(node_.input(1));
    return std::all_of(varying.begin(), varying.end(), [&](int64_t other) {
      return other == axis || known_le(twins_[1].size(other), twins_[0].size(other));
    });
  }

  Values gather() {
    const int64_t axis = node_.get_int("axis");
    if (node_.op == Op::kGatherElements && !fits_across(axis)) return {};
    twins_[1] = places_on(axis, padding_.filled(node_.input(1), 0));
    // Even an empty tensor must have a place for the padding to read.
    if (!known_lt(0, twins_[0].size(axis))) {
      twins_[1] = from_front(twins_[1], twins_[0].size(axis));
      twins_[0] = pad_axis(twins_[0], axis, 0, 1);
    }
    return again();
  }

  Values gather_rows() {
    const Value index = node_.input(1);
    if (node_.get_int("batch_dims") != 0 || !known_lt(0, twins_[0].numel())) return {};
    twins_[1] = rows_from_front(padding_.filled(index, 0));
    return again();
  }

  /// For the indices of GatherND and ScatterND.
  Value rows_from_front(Value index) {
    Shape counts = subshape(x_.shape(), 0, index.size(-1).value());
    for (Dim& size : counts) size = padding_.count(size);
    return where(index < 0, index + sizes(counts), index);
  }

  /// The padding is written to a spare place at the end, which is then cut off.
  Values scatter() {
    const Value index = node_.input(1), updates = node_.input(2);
    const bool is_by_rows = node_.op == Op::kScatterND;
    const int64_t axis = is_by_rows ? 0 : node_.get_int("axis");
    if (!padding_.varying_axes(x_).empty() || padding_.varying_axes(index) != padding_.varying_axes(updates)) return {};
    for (const int64_t varying : padding_.varying_axes(index)) {
      if (index.size(varying) != updates.size(varying)) return {};
    }
    if (!is_by_rows && !fits_across(axis)) return {};
    const Dim spare = x_.size(axis);
    Value places = is_by_rows ? rows_from_front(twins_[1]) : from_front(twins_[1], spare);
    const Value elsewhere = is_by_rows ? sizes(with_size(Shape(index.size(-1).value(), 0), 0, spare)) : to_value(spare);
    for (const int64_t varying : padding_.varying_axes(index)) {
      places = where(arange_along(places.size(varying), varying, places.rank()) < padding_.count(index.size(varying)),
                     places, elsewhere);
    }
    twins_ = {pad_axis(twins_[0], axis, 0, 1), places, twins_[2]};
    return {assume_shape(slice(again().front(), axis, 0, spare), x_.shape())};
  }

  /// Closes the gaps between the parts.
  Values concatenation() {
    const int64_t axis = node_.get_int("axis");
    for (const Value part : node_.inputs) {
      for (const int64_t other : padding_.varying_axes(part)) {
        if (other != axis && part.size(other) != node_.output().size(other)) return {};
      }
    }
    if (!varies(node_.output(), axis)) return again();
    const Value place = arange(room_[axis]);
    Value source = place;
    Dim end = 0;
    for (size_t i = 0; i + 1 < twins_.size(); ++i) {
      const Dim count = padding_.count(node_.input(i).size(axis));
      end = end + count;
      if (varies(node_.input(i), axis)) source = where(place < end, source, source + (twins_[i].size(axis) - count));
    }
    return {op::Gather(again().front(), minimum(source, room_[axis] - 1), {.axis = axis})};
  }

  Values slicing() {
    const Value y = node_.output();
    const std::optional<Ints> axes = node_.input(3) ? known_ints(node_.input(3)) : std::nullopt;
    const auto is_cut_by_data = [&](int64_t axis) { return varies(x_, axis) || varies(y, axis); };
    if (!axes || std::none_of(axes->begin(), axes->end(), is_cut_by_data)) return axes ? again() : Values();
    const Shape* begin = node_.input(1).contents();
    const bool is_forwards = !node_.input(4) || known_ints(node_.input(4)) == Ints{1};
    if (axes->size() != 1 || !is_forwards || begin == nullptr || !known_le(0, begin->front())) return {};
    const int64_t axis = wrap_axis(axes->front(), x_.rank());
    const Value places = minimum(arange(room_[axis]) + padding_.count(begin->front()), twins_[0].size(axis));
    return {op::Gather(pad_axis(twins_[0], axis, 0, 1), places, {.axis = axis})};
  }

  const Node& node_;
  Padding& padding_;
  Value x_;
  Values twins_;
  Shape room_;  // Of the first result.
};

}  // namespace

Replacement on_padded(const Node& node, Padding& padding) { return PaddedNode(node, padding).build(); }

}  // namespace pt2onnx::legalize
