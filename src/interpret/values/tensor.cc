#include "interpret/values/tensor.h"

#include <algorithm>
#include <array>

#include "graph/builder.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

using StepKind = Step::Kind;

int64_t axis_argument(const Step& step, size_t position, const Shape& shape) {
  return wrap_axis(unpacked<int64_t>(step.arguments[position]), std::ssize(shape));
}

Value apply_step(const Step& step, Value x) {
  static constexpr std::array kOperators = {"reshape",         "permute", "slice.Tensor", "select.int", "view_as_real",
                                            "view_as_complex", "expand",  "diagonal",     "unfold",     "as_strided"};
  lower::Operands arguments{x};
  arguments.insert(arguments.end(), step.arguments.begin(), step.arguments.end());
  return call(kOperators.at(static_cast<size_t>(step.kind)), std::move(arguments)).value();
}

/// The parent's value after `value` is written to the view.
Value undo_step(const View& view, Value value) {
  const Step& step = view.step;
  switch (step.kind) {
    case StepKind::kReshape:
      return reshape(value, view.parent->type.shape);
    case StepKind::kPermute:
      return transpose(value, inverse_permutation(unpacked<Ints>(step.arguments[0])));
    case StepKind::kViewAsReal:
      return view_as_complex(value);
    case StepKind::kViewAsComplex:
      return view_as_real(value);
    default: {
      lower::Operands arguments{read(view.parent), value};
      arguments.insert(arguments.end(), step.arguments.begin(), step.arguments.end());
      return call(step.kind == StepKind::kSlice ? "slice_scatter" : "select_scatter", std::move(arguments)).value();
    }
  }
}

Shape expanded_strides(const Shape& shape, const Shape& strides, const Shape& result) {
  Shape expanded(result.size(), 0);
  const size_t added = result.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) expanded[added + axis] = shape[axis] == 1 ? 0 : strides[axis];
  return expanded;
}

Strides strides_after(const View& parent, const Step& step, const Shape& result) {
  if (step.kind == StepKind::kAsStrided) return unpacked<Shape>(step.arguments[1]);
  if (!parent.strides) return std::nullopt;
  const Shape& shape = parent.type.shape;
  Shape strides = *parent.strides;
  if (shape.empty()) return step.kind == StepKind::kExpand ? Shape(result.size(), 0) : contiguous_strides(result);
  switch (step.kind) {
    case StepKind::kReshape:
      return reshaped_strides(shape, strides, result);
    case StepKind::kPermute: {
      Shape permuted;
      for (const int64_t axis : unpacked<Ints>(step.arguments[0])) permuted.push_back(strides[axis]);
      return permuted;
    }
    case StepKind::kSlice: {
      const int64_t axis = axis_argument(step, 0, shape);
      return with_size(strides, axis, strides[axis] * unpacked<Dim>(step.arguments[3]));
    }
    case StepKind::kSelect:
      return without(strides, axis_argument(step, 0, shape));
    case StepKind::kViewAsReal:
      for (Dim& stride : strides) stride = stride * 2;
      return join(strides, {1});
    case StepKind::kViewAsComplex:
      for (Dim& stride : strides) stride = floor_div(stride, 2);
      return without(strides, -1);
    case StepKind::kExpand:
      return expanded_strides(shape, strides, result);
    case StepKind::kDiagonal: {
      const int64_t a = axis_argument(step, 1, shape);
      const int64_t b = axis_argument(step, 2, shape);
      return join(without(without(strides, std::max(a, b)), std::min(a, b)), {strides[a] + strides[b]});
    }
    default: {
      const int64_t axis = axis_argument(step, 0, shape);
      return join(with_size(strides, axis, strides[axis] * unpacked<Dim>(step.arguments[2])), {strides[axis]});
    }
  }
}

const Shape& known_strides(const View& view) {
  if (view.strides) return *view.strides;
  throw Error(kUnknownAliasing, "the result depends on a tensor's layout in memory, which is not known here")
      .help("call clone(memory_format=torch.contiguous_format) on the tensor first");
}

/// How far a view's first element lies behind its parent's.
Dim offset_in_parent(const View& view) {
  const Step& step = view.step;
  const Shape& shape = view.parent->type.shape;
  if (step.kind == StepKind::kViewAsReal || step.kind == StepKind::kViewAsComplex) {
    refuse("positions in memory are not supported across view_as_real and view_as_complex");
  }
  if (step.kind == StepKind::kAsStrided) return unpacked<Dim>(step.arguments[2]);
  if (step.kind == StepKind::kDiagonal) {
    const auto shift = unpacked<int64_t>(step.arguments[0]);
    return known_strides(*view.parent)[axis_argument(step, shift < 0 ? 1 : 2, shape)] * std::abs(shift);
  }
  if ((step.kind != StepKind::kSlice && step.kind != StepKind::kSelect) || step.arguments[1].is_none()) return 0;
  const int64_t axis = axis_argument(step, 0, shape);
  const Dim start = from_front(unpacked<Dim>(step.arguments[1]), shape[axis]);
  return known_strides(*view.parent)[axis] * clamp(start, 0, shape[axis]);
}

void remember(const View& view, Value contents, Value value) {
  view.cache = {contents, value, Builder::current().block()};
}

Value with_shape(Value value, const Shape& shape) {
  return value.shape() == shape ? value : assume_shape(value, shape);
}

/// The value of `top`'s parent after a write to `view`, whatever steps lie between: they are applied to positions.
Value scatter_through(const View* top, const View* view, Value value) {
  std::vector<const View*> steps;
  for (; view != top->parent; view = view->parent) steps.push_back(view);
  const Value base = read(top->parent);
  Value positions = reshape(arange(base.numel()), base.shape());
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if ((*step)->type.dtype != base.dtype()) refuse("writing to this view of a complex tensor is not supported");
    positions = apply_step((*step)->step, positions);
  }
  return reshape_like(op::ScatterND(flatten(base), unsqueeze(flatten(positions), {1}), flatten(value)), base);
}

}  // namespace

Tensor* new_tensor(Value value, Strides strides, const std::vector<Cell*>& sources) {
  Cell* storage = heap().new_cell(Item(value), sources);
  return tensor_of(heap().keep(View{.storage = storage, .type = value.type(), .strides = std::move(strides)}));
}

Tensor* new_contiguous_tensor(Value value) { return new_tensor(value, contiguous_strides(value.shape())); }

Tensor* tensor_of(const View* view) { return heap().keep(Tensor{.view = view, .born = heap().now()}); }

const View* derive_view(const View* parent, Step step, Value value) {
  Strides strides = strides_after(*parent, step, value.shape());
  if (step.kind == StepKind::kReshape) {
    step.arguments = {value.shape()};
    if (parent->parent != nullptr && parent->step.kind == StepKind::kReshape) parent = parent->parent;
  }
  const View* view = heap().keep(View{parent->storage, parent, std::move(step), value.type(), std::move(strides)});
  remember(*view, view->storage->item.value(), value);
  return view;
}

const View* derive_view(const View* parent, Step step) {
  const Value value = apply_step(step, read(parent));
  return derive_view(parent, std::move(step), value);
}

const View* flat_storage(const View* view) {
  while (view->parent != nullptr) view = view->parent;
  const std::optional<Ints> order = memory_order(view->type.shape, known_strides(*view));
  ensure(order.has_value(), "a storage has gaps");
  return derive_view(derive_view(view, {StepKind::kPermute, {*order}}),
                     {StepKind::kReshape, {Shape{product(view->type.shape)}}});
}

Dim storage_offset(const View* view) {
  Dim offset = 0;
  for (; view->parent != nullptr; view = view->parent) offset = offset + offset_in_parent(*view);
  return offset;
}

Value read(const View* view) {
  const Value contents = view->storage->item.value();
  for (const Doubt* doubt : view->storage->doubts) doubt->settle();
  const auto is_current = [&](const View* v) {
    return v->cache.contents == contents && v->cache.block->encloses(Builder::current().block());
  };
  std::vector<const View*> stale;
  for (; view->parent != nullptr && !is_current(view); view = view->parent) stale.push_back(view);
  Value value = view->parent != nullptr ? view->cache.value : with_shape(contents, view->type.shape);
  for (auto next = stale.rbegin(); next != stale.rend(); ++next) {
    value = with_shape(apply_step((*next)->step, value), (*next)->type.shape);
    remember(**next, contents, value);
  }
  return value;
}

lower::Operand read(const Tensor& tensor) {
  if (!tensor.quantization) return read(tensor.view);
  lower::Quantized quantized = *tensor.quantization;
  quantized.integers = read(tensor.view);
  return quantized;
}

void write(const View* view, Value value) {
  const View* top = nullptr;
  for (const View* v = view; v->parent != nullptr; v = v->parent) {
    if (v->step.kind >= StepKind::kExpand) top = v;
  }
  value = with_shape(value, view->type.shape);
  if (top != nullptr) {
    value = scatter_through(top, view, value);
    view = top->parent;
  }
  std::vector<std::pair<const View*, Value>> written;
  for (; view->parent != nullptr; view = view->parent) {
    written.emplace_back(view, value);
    value = with_shape(undo_step(*view, value), view->parent->type.shape);
  }
  heap().mutate(*view->storage, Item(value));
  for (const auto& [part, part_value] : written) remember(*part, value, part_value);
}

void rebind(Tensor& tensor, const View* view) {
  if (tensor.view == view) return;
  if (heap().predates_trial(tensor.born) || !tensor.storage().copies.empty() || !tensor.storage().sources.empty()) {
    throw Error(kUnsupportedUse, "a tensor's shape is changed in place where that may or may not affect another")
        .help("use the operator's out-of-place form, such as unsqueeze for unsqueeze_");
  }
  tensor.view = view;
}

}  // namespace pt2onnx::interpret
