#include <algorithm>

#include "graph/builder.h"
#include "interpret/operators/results.h"
#include "interpret/values/containers.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

using StepKind = Step::Kind;

/// Takes the call, its first argument, and what the lowering gave.
using Rule = std::optional<Item> (*)(const BoundCall& call, Tensor& self, const lower::Operand& result);
using Result = std::optional<Item>;

template <typename T>
T argument(const BoundCall& call, size_t position) {
  return unpacked<T>(operand_of(call.arguments[position]));
}

Item stepped(Tensor& self, Step step, const lower::Operand& result) {
  return tensor_of(derive_view(self.view, std::move(step), result.value()));
}

/// Results that may or may not share memory with these tensors.
Item perhaps_views(const std::vector<Cell*>& sources, const lower::Operand& result) {
  if (result.kind() == lower::Operand::Kind::kList) {
    Items items;
    for (const lower::Operand& part : result.items()) items.push_back(perhaps_views(sources, part));
    return new_list(std::move(items));
  }
  if (result.kind() == lower::Operand::Kind::kQuantized) {
    Tensor* tensor = new_tensor(result.quantized().integers, std::nullopt, sources);
    tensor->quantization = result.quantized();
    return tensor;
  }
  if (result.value().is_sequence()) return new_sequence_list(result.value(), false, sources);
  return new_tensor(result.value(), std::nullopt, sources);
}

Result perhaps_view(const BoundCall& /*call*/, Tensor& self, const lower::Operand& result) {
  return perhaps_views({&self.storage()}, result);
}

/// What PyTorch copies into this order because the strides do not allow a view, as far as they are known.
Item copied(Tensor& self, Value value, const Ints& order, bool is_reshape = false) {
  const Strides& strides = self.view->strides;
  Tensor* copy = new_tensor(value, dense_strides(value.shape(), order),
                            strides ? std::vector<Cell*>{} : std::vector<Cell*>{&self.storage()});
  if (strides && !(is_static(self.shape()) && is_static(*strides))) {
    const auto is_copy = [view = self.view, shape = value.shape(), order, is_reshape] {
      const Builder& builder = Builder::current();
      for (const Dim size : join(join(shape, view->type.shape), *view->strides)) {
        if (!builder.is_visible(size, builder.block())) {
          throw Error(kUnknownAliasing, "a tensor is changed that another may or may not be a view of")
              .help("clone it before the change");
        }
      }
      if (is_reshape) return copies_into_shape(view->type.shape, *view->strides, shape);
      return copies_into_order(view->type.shape, *view->strides,
                               shape.size() == 1 ? iota(0, std::ssize(*view->strides)) : order);
    };
    const Doubt* doubt = heap().keep(Doubt{is_copy, *Builder::current().location()});
    copy->storage().rare_aliases.emplace_back(&self.storage(), doubt);
    self.storage().rare_aliases.emplace_back(&copy->storage(), doubt);
  }
  return copy;
}

Result alias(const BoundCall& /*call*/, Tensor& self, const lower::Operand& /*result*/) { return tensor_of(self.view); }

Result itself(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  return self.is_traced_number ? alias(call, self, result) : Item(&self);
}

Result conjugate(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  return (is_complex(self.dtype()) ? perhaps_view : itself)(call, self, result);
}

Result dropout(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  return call.is_set("train") && call.is_set("p") ? std::nullopt : itself(call, self, result);
}

Result contiguous(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  const std::optional<Ints> order = format_order(argument<int64_t>(call, 1), self.rank());
  if (!order || is_dense_in(self.shape(), self.view->strides, *order)) return itself(call, self, result);
  return copied(self, result.value(), *order);
}

Result converted(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  if (call.is_set("copy") || result.value().dtype() != self.dtype()) return std::nullopt;
  const Item& format = call["memory_format"];
  const auto order = format.is_none() ? std::nullopt : format_order(format.number().to_dim().value(), self.rank());
  if (!order || is_dense_in(self.shape(), self.view->strides, *order)) return itself(call, self, result);
  const bool is_other_format = is_contiguous(self.shape(), self.view->strides);
  return is_other_format ? copied(self, result.value(), *order) : perhaps_view(call, self, result);
}

Result viewed(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  return result.value().dtype() == self.dtype() ? stepped(self, {}, result) : perhaps_view(call, self, result);
}

Result reshaped(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  const Shape& shape = result.value().shape();
  const Strides& strides = self.view->strides;
  const bool is_view =
      strides ? reshaped_strides(self.shape(), *strides, shape).has_value() : only_splits_axes(self.shape(), shape);
  if (is_view) return viewed(call, self, result);
  return strides ? copied(self, result.value(), iota(0, std::ssize(shape)), true) : perhaps_view(call, self, result);
}

Result raveled(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  return is_contiguous(self.shape(), self.view->strides) ? viewed(call, self, result)
                                                         : copied(self, result.value(), {0});
}

Ints moved_order(const Ints& from, const Ints& to, int64_t rank) {
  Ints order(rank, -1);
  Ints rest = iota(0, rank);
  for (size_t i = 0; i < from.size(); ++i) {
    order[to.at(i)] = from[i];
    std::erase(rest, from[i]);
  }
  auto next = rest.begin();
  for (int64_t& axis : order) axis = axis < 0 ? *next++ : axis;
  return order;
}

Ints permutation_of(const BoundCall& call, int64_t rank) {
  const auto axes = [&](size_t position) { return wrap_axes(argument<Ints>(call, position), rank); };
  Ints order = iota(0, rank);
  if (call.name() == "permute") return axes(1);
  if (call.name().starts_with("move")) return moved_order(axes(1), axes(2), rank);
  if (call.name() == "numpy_T") return {order.rbegin(), order.rend()};
  const bool names_axes = call.arguments.size() == 3;
  std::swap(order[names_axes ? axes(1).front() : rank - 2], order[names_axes ? axes(2).front() : rank - 1]);
  return order;
}

Result permuted(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  if (self.rank() < 2) return alias(call, self, result);
  return stepped(self, {StepKind::kPermute, {permutation_of(call, self.rank())}}, result);
}

Result adjoint(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  return (is_complex(self.dtype()) ? perhaps_view : permuted)(call, self, result);
}

/// The step has the operator's own arguments.
template <StepKind kKind>
Result same_step(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  Step step{kKind};
  for (size_t i = 1; i < call.arguments.size(); ++i) step.arguments.push_back(operand_of(call.arguments[i]));
  return stepped(self, std::move(step), result);
}

Result narrowed(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  const auto axis = argument<int64_t>(call, 1);
  const Dim start = from_front(argument<Dim>(call, 2), self.shape()[wrap_axis(axis, self.rank())]);
  return stepped(self, {StepKind::kSlice, {axis, start, start + argument<Dim>(call, 3), 1}}, result);
}

Result expanded(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  const Shape& shape = result.value().shape();
  if (product(shape) == product(self.shape())) return viewed(call, self, result);
  return stepped(self, {StepKind::kExpand, {shape}}, result);
}

Result complex_part(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  if (!is_complex(self.dtype())) return itself(call, self, result);
  const Step part{StepKind::kSelect, {-1, call.name() == "imag" ? 1 : 0}};
  return tensor_of(derive_view(derive_view(self.view, {StepKind::kViewAsReal}), part, result.value()));
}

int64_t split_axis(const BoundCall& call, int64_t rank) {
  if (call.name() == "hsplit") return rank > 1 ? 1 : 0;
  if (call.name() == "dsplit") return 2;
  return call["dim"].is_none() ? 0 : wrap_axis(call["dim"].number().to_dim().value(), rank);
}

Result sequence_of_pieces(const BoundCall& call, Tensor& self, Value sequence) {
  Pieces pieces{self.view, split_axis(call, self.rank()), sequence.type().length};
  if (!call["chunks"].is_none()) {
    pieces.size = ceil_div(self.shape()[pieces.axis], argument<Dim>(call, 1));
  } else if (call["split_size"].is(Item::Kind::kNumber)) {
    pieces.size = argument<Dim>(call, 1);
  } else if (call.name() != "unbind") {
    return perhaps_view(call, self, sequence);
  }
  return new_sequence_list(sequence, false, {&self.storage()}, heap().keep(pieces));
}

Result pieces(const BoundCall& call, Tensor& self, const lower::Operand& result) {
  if (result.kind() != lower::Operand::Kind::kList) return sequence_of_pieces(call, self, result.value());
  const int64_t axis = split_axis(call, self.rank());
  Items items;
  Dim start = 0;
  for (const lower::Operand& piece : result.items()) {
    const bool drops_axis = piece.value().rank() < self.rank();
    const Dim end = start + (drops_axis ? 1 : piece.value().size(axis));
    items.push_back(stepped(
        self, drops_axis ? Step{StepKind::kSelect, {axis, start}} : Step{StepKind::kSlice, {axis, start, end, 1}},
        piece));
    start = end;
  }
  // Only `tensor_split` at positions that go backwards gives pieces that overlap.
  return known_lt(self.shape()[axis], start) ? perhaps_view(call, self, result) : new_list(std::move(items));
}

Rule rule_for(lower::Viewing viewing) {
  switch (viewing) {
    case lower::Viewing::kNone:
    case lower::Viewing::kPerhaps:
      return perhaps_view;
    case lower::Viewing::kAlias:
      return alias;
    case lower::Viewing::kItself:
      return itself;
    case lower::Viewing::kConjugate:
      return conjugate;
    case lower::Viewing::kDropout:
      return dropout;
    case lower::Viewing::kContiguous:
      return contiguous;
    case lower::Viewing::kConverted:
      return converted;
    case lower::Viewing::kRegrouped:
      return viewed;
    case lower::Viewing::kReshaped:
      return reshaped;
    case lower::Viewing::kRaveled:
      return raveled;
    case lower::Viewing::kPermuted:
      return permuted;
    case lower::Viewing::kAdjoint:
      return adjoint;
    case lower::Viewing::kSlice:
      return same_step<StepKind::kSlice>;
    case lower::Viewing::kSelect:
      return same_step<StepKind::kSelect>;
    case lower::Viewing::kDiagonal:
      return same_step<StepKind::kDiagonal>;
    case lower::Viewing::kUnfold:
      return same_step<StepKind::kUnfold>;
    case lower::Viewing::kAsStrided:
      return same_step<StepKind::kAsStrided>;
    case lower::Viewing::kViewAsReal:
      return same_step<StepKind::kViewAsReal>;
    case lower::Viewing::kViewAsComplex:
      return same_step<StepKind::kViewAsComplex>;
    case lower::Viewing::kNarrowed:
      return narrowed;
    case lower::Viewing::kExpanded:
      return expanded;
    case lower::Viewing::kComplexPart:
      return complex_part;
    case lower::Viewing::kPieces:
      return pieces;
  }
  return perhaps_view;
}

/// The list among whose tensors an operator may find its results, though its schema does not say so.
const Item* viewed_list(const BoundCall& call) {
  const std::string_view name = call.name();
  if (name == "einsum" || name == "cartesian_prod") return length_of(call["tensors"]) == 1 ? &call["tensors"] : nullptr;
  const bool passes_on = name == "meshgrid" || name == "broadcast_tensors" || name.starts_with("atleast_");
  return passes_on && !call["tensors"].is_none() ? &call["tensors"] : nullptr;
}

std::optional<Item> views_of_list(const Item& list, const lower::Operand& result) {
  std::vector<Tensor*> inputs;
  collect_tensors(list, inputs);
  if (inputs.empty()) return std::nullopt;
  if (result.kind() != lower::Operand::Kind::kList) return perhaps_views({&inputs.front()->storage()}, result);
  Items items;
  for (size_t i = 0; i < inputs.size(); ++i)
    items.push_back(perhaps_views({&inputs[i]->storage()}, result.items().at(i)));
  return new_list(std::move(items));
}

std::string_view plain_name(const BoundCall& call) {
  return call.name().substr(0, call.name().size() - (call.name().ends_with('_') ? 1 : 0));
}

}  // namespace

bool changes_view(const BoundCall& call) {
  if (!call.name().ends_with('_')) return false;
  const lower::Viewing viewing = call.facts().viewing;
  return viewing != lower::Viewing::kNone && viewing != lower::Viewing::kDropout &&
         viewing != lower::Viewing::kConjugate;
}

std::optional<Item> view_result(const BoundCall& call, const lower::Operand& result) {
  if (const Item* list = viewed_list(call)) return views_of_list(*list, result);
  if (call.arguments.empty() || !call.arguments.front().is(Item::Kind::kTensor)) return std::nullopt;
  Tensor& self = call.arguments.front().tensor();
  const lower::Viewing viewing = call.facts().viewing;
  const bool is_declared = call.schema->arguments.front().is_aliased && !call.schema->results.empty() &&
                           call.schema->results.front().is_aliased;
  if (viewing == lower::Viewing::kNone && !is_declared) return std::nullopt;
  return rule_for(self.quantization ? lower::Viewing::kPerhaps : viewing)(call, self, result);
}

void address_storage(BoundCall& call) {
  const bool views_storage = plain_name(call) == "as_strided" || call.name() == "as_strided_copy";
  if (!views_storage && call.name() != "as_strided_scatter" && plain_name(call) != "resize") return;
  const Tensor& self = call.arguments.front().tensor();
  if (views_storage && !self.quantization) {
    if (call["storage_offset"].is_none()) call.set("storage_offset", storage_offset(self.view));
    call.arguments.front() = tensor_of(flat_storage(self.view));
  } else if (product(self.shape()) != 0 &&
             (!is_contiguous(self.shape(), self.view->strides) || storage_offset(self.view) != 0)) {
    refuse("the operator is only supported for a contiguous tensor at the start of its storage");
  }
}

}  // namespace pt2onnx::interpret
