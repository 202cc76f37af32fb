#include "interpret/control/pattern.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {
namespace {

using Kind = Item::Kind;

constexpr size_t kMostAlternatives = 16;

bool is_list_contents(const Pattern& pattern) {
  return pattern.kind == Kind::kItems || pattern.kind == Kind::kSequence;
}

bool are_one_item(const Pattern& a, const Pattern& b) {
  return a.is_fixed && b.is_fixed && a.item.is_identical(b.item);
}

/// Whether one pattern can cover both without a choice between them.
bool are_alike(const Pattern& a, const Pattern& b) {
  if (are_one_item(a, b) || (is_list_contents(a) && is_list_contents(b))) return true;
  if (a.kind != b.kind) return false;
  switch (a.kind) {
    case Kind::kNumber:
    case Kind::kTensor:
    case Kind::kValue:
      return common_type(a.type, b.type).has_value();
    case Kind::kList:
    case Kind::kDict:
      return true;
    case Kind::kTuple:
      return a.parts.size() == b.parts.size() && a.item.type() == b.item.type();
    case Kind::kObject:
      return !a.is_fixed && !b.is_fixed && a.item.object().type == b.item.object().type &&
             a.parts.size() == b.parts.size();
    case Kind::kEntries:
      if (a.parts.size() != b.parts.size()) return false;
      for (size_t key = 0; key < a.parts.size(); key += 2) {
        if (!are_one_item(a.parts[key], b.parts[key])) return false;
      }
      return true;
    default:
      return false;
  }
}

bool fail(Pattern& general, const Item& failure) {
  general = {.kind = Kind::kFailed, .item = failure, .is_fixed = true};
  return true;
}

bool fail(Pattern& general, std::string_view problem, std::string_view advice) {
  return fail(general,
              Item::failed(Error(kPathsDiffer, "{}", problem).help("{}", advice).at(*Builder::current().location())));
}

bool add_sources(Pattern& general, const Pattern& other) {
  const size_t before = general.sources.size();
  for (Cell* source : other.sources) {
    if (std::count(general.sources.begin(), general.sources.end(), source) == 0) general.sources.push_back(source);
  }
  return general.sources.size() > before;
}

/// Adds the items of a list to the pattern of a sequence. False if ONNX has no such sequence.
bool absorb(Pattern& sequence, const Pattern& contents) {
  if (contents.kind == Kind::kItems) {
    return std::all_of(contents.parts.begin(), contents.parts.end(),
                       [&](const Pattern& part) { return absorb(sequence, part); });
  }
  const bool is_item = contents.kind == Kind::kTensor || contents.kind == Kind::kNumber;
  if (!(is_item || contents.kind == Kind::kSequence) || !contents.failure.is_none()) return false;
  const bool holds_numbers = contents.kind == Kind::kNumber || contents.holds_numbers;
  const ValueType type{contents.type.dtype, contents.type.shape, true, Dim::unknown()};
  const bool is_first = !sequence.type.is_sequence;
  const std::optional<ValueType> common = is_first ? type : common_type(sequence.type, type);
  if (!common || (!is_first && holds_numbers != sequence.holds_numbers)) return false;
  sequence.type = *common;
  sequence.holds_numbers = holds_numbers;
  add_sources(sequence, contents);
  return true;
}

std::optional<Item> failure_among(const std::vector<Pattern>& items) {
  for (const Pattern& item : items) {
    if (item.kind == Kind::kFailed) return item.item;
    if (!item.failure.is_none()) return item.failure;
  }
  return std::nullopt;
}

bool widen_to_sequence(Pattern& general, const Pattern& other) {
  if (const std::optional<Item> failure = failure_among(general.parts)) return fail(general, *failure);
  if (const std::optional<Item> failure = failure_among(other.parts)) return fail(general, *failure);
  Pattern sequence{.kind = Kind::kSequence};
  if (!absorb(sequence, general) || !absorb(sequence, other)) {
    return fail(general, "a list's length depends on the inputs here, and its items are not all of one dtype and rank",
                "an ONNX sequence holds only like tensors; keep unlike ones in separate lists");
  }
  const bool is_changed = general.kind != Kind::kSequence || general.is_fixed || sequence.type != general.type ||
                          sequence.sources.size() != general.sources.size();
  general = std::move(sequence);
  return is_changed;
}

bool widen_alike(Pattern& general, const Pattern& other) {
  if (are_one_item(general, other)) return false;
  if (!general.failure.is_none()) return fail(general, Item(general.failure));
  if (!other.failure.is_none()) return fail(general, other.failure);
  if (is_list_contents(general) && (general.kind == Kind::kSequence || other.kind == Kind::kSequence ||
                                    general.parts.size() != other.parts.size())) {
    return widen_to_sequence(general, other);
  }
  const ValueType type = common_type(general.type, other.type).value();
  bool is_changed = general.is_fixed || type != general.type || other.least < general.least ||
                    (general.is_contiguous && !other.is_contiguous);
  general.is_fixed = false;
  general.type = type;
  general.least = std::min(general.least, other.least);
  general.is_contiguous &= other.is_contiguous;
  is_changed |= add_sources(general, other);
  for (size_t i = 0; i < general.parts.size(); ++i) is_changed |= widen(general.parts[i], other.parts[i]);
  return is_changed;
}

size_t alternative_for(const Pattern& choice, const Pattern& actual) {
  const auto is_like = [&](const Pattern& alternative) { return are_alike(alternative, actual); };
  return std::find_if(choice.parts.begin(), choice.parts.end(), is_like) - choice.parts.begin();
}

bool widen_choice(Pattern& choice, const Pattern& other) {
  bool is_changed = false;
  for (const Pattern& alternative : other.kind == Kind::kChoice ? other.parts : std::vector{other}) {
    const size_t position = alternative_for(choice, alternative);
    if (position == choice.parts.size()) {
      choice.parts.push_back(alternative);
      is_changed = true;
    } else {
      is_changed |= widen_alike(choice.parts[position], alternative);
    }
    if (choice.parts[position].kind == Kind::kFailed) return fail(choice, Item(choice.parts[position].item));
  }
  if (choice.parts.size() <= kMostAlternatives) return is_changed;
  return fail(choice, "a variable has too many different types or texts, depending on the inputs",
              "give it one dtype and rank on all paths");
}

/// A value of the right type for a path on which it is never read.
Value placeholder(const ValueType& type) {
  if (type.is_sequence) return op::SequenceEmpty({.dtype = type.dtype});
  Shape shape = type.shape;
  for (Dim& size : shape) size = size.is_unknown() ? 1 : size;
  return zeros(shape, type.dtype);
}

Value value_of(const Pattern& actual, const Outside& outside) {
  if (actual.kind != Kind::kNumber) return actual.value;
  const BlockScope scope(actual.is_fixed ? outside.block : Builder::current().block());
  return actual.item.number().as(actual.type.dtype);
}

Value sequence_of(const Pattern& items, const ValueType& type, const Outside& outside) {
  Values values;
  for (const Pattern& part : items.parts) values.push_back(value_of(part, outside));
  return values.empty() ? placeholder(type) : op::SequenceConstruct(values);
}

void flatten_choice(Values& values, const Pattern& general, const Pattern& actual, const Outside& outside) {
  const bool is_choice = actual.kind == Kind::kChoice;
  std::vector<Pattern> given(general.parts.size(), {.kind = Kind::kUnused});
  Ints positions;
  for (const Pattern& alternative : is_choice ? actual.parts : std::vector{actual}) {
    positions.push_back(static_cast<int64_t>(alternative_for(general, alternative)));
    if (given.at(positions.back()).kind != Kind::kUnused && !are_one_item(given[positions.back()], alternative)) {
      refuse("a value that was selected from a list at run time cannot leave a branch or a loop");
    }
    given[positions.back()] = alternative;
  }
  values.push_back(is_choice ? op::Gather(ints(positions), actual.value) : to_value(positions.front()));
  for (size_t i = 0; i < given.size(); ++i) flatten_into(values, general.parts[i], given[i], outside);
}

bool is_leaf(const Pattern& pattern) {
  return pattern.kind == Kind::kNumber || pattern.kind == Kind::kTensor || pattern.kind == Kind::kValue ||
         pattern.kind == Kind::kSequence;
}

Item instantiate_leaf(const Pattern& general, Value value) {
  switch (general.kind) {
    case Kind::kNumber:
      return value.dtype() == DType::kInt64 ? to_dim(value, {.min = general.least}) : Scalar::item(value);
    case Kind::kTensor:
      return new_tensor(value, general.is_contiguous ? Strides(contiguous_strides(value.shape())) : std::nullopt,
                        general.sources);
    case Kind::kSequence:
      return Item::sequence(heap().new_cell(Item(value), general.sources), general.holds_numbers);
    default:
      return Item(value);
  }
}

Item copy_of_object(const Object& model, const Items& attributes) {
  Object* copy = heap().keep(Object{.type = model.type, .path = model.path, .born = heap().now(), .is_copy = true});
  auto next = attributes.begin();
  for (const auto& attribute : model.attributes) copy->attributes.emplace(attribute.first, Cell{*next++, heap().now()});
  return copy;
}

}  // namespace

bool widen(Pattern& general, const Pattern& other) {
  if (general.kind == Kind::kUnset || other.kind == Kind::kUnused) return false;
  if (other.kind != Kind::kUnset && general.kind == Kind::kFailed) return false;
  if (general.kind == Kind::kUnused || other.kind == Kind::kUnset || other.kind == Kind::kFailed) {
    general = other;
    return true;
  }
  if (are_alike(general, other)) return widen_alike(general, other);
  if (general.kind == Kind::kChoice) return widen_choice(general, other);
  general = {.kind = Kind::kChoice, .type = {DType::kInt64}, .parts = {general}};
  widen_choice(general, other);
  return true;
}

void flatten_into(Values& values, const Pattern& general, const Pattern& actual, const Outside& outside) {
  if (general.is_fixed) return;
  if (actual.kind == Kind::kUnused) {
    if (is_leaf(general) || general.kind == Kind::kChoice) values.push_back(placeholder(general.type));
    for (const Pattern& part : general.parts) flatten_into(values, part, actual, outside);
  } else if (general.kind == Kind::kChoice) {
    flatten_choice(values, general, actual, outside);
  } else if (is_leaf(general)) {
    values.push_back(actual.kind == Kind::kItems ? sequence_of(actual, general.type, outside)
                                                 : value_of(actual, outside));
  } else {
    for (size_t i = 0; i < general.parts.size(); ++i)
      flatten_into(values, general.parts[i], actual.parts.at(i), outside);
  }
}

Item instantiate(const Pattern& general, FunctionRef<Value(const ValueType&)> next) {
  if (general.is_fixed) return general.item;
  if (is_leaf(general)) return instantiate_leaf(general, next(general.type));
  const Value selector = general.kind == Kind::kChoice ? next(general.type) : Value();
  Items parts;
  for (const Pattern& part : general.parts) parts.push_back(instantiate(part, next));
  switch (general.kind) {
    case Kind::kChoice:
      return Item::choice(selector, std::move(parts));
    case Kind::kList:
    case Kind::kDict:
      return Item::reference(general.kind, heap().new_cell(parts.front(), general.sources));
    case Kind::kObject:
      return copy_of_object(general.item.object(), parts);
    default:
      return Item::group(general.kind, std::move(parts), general.item.type());
  }
}

}  // namespace pt2onnx::interpret
