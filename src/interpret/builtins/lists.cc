#include <algorithm>

#include "graph/control.h"
#include "interpret/builtins/builtins.h"
#include "interpret/builtins/numbers.h"
#include "interpret/values/containers.h"
#include "interpret/values/limits.h"
#include "interpret/values/tensor.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

using Kind = Item::Kind;

/// An ONNX sequence, with what its tensors may be views of.
struct Sequence {
  Value value;
  bool holds_numbers = false;
  std::vector<Cell*> sources = {};

  Value admit(const Item& item) {
    holds_numbers = item.is(Kind::kNumber);
    if (holds_numbers) return item.number().as(item.number().exact_dtype());
    sources.push_back(&item.tensor().storage());
    return read(item.tensor()).value();
  }
  void insert(const Item& item, MaybeValue position = {}) {
    const Value admitted = admit(item);
    value = op::SequenceInsert(value, admitted, position);
  }
  Item contents() const { return Item::sequence(heap().new_cell(Item(value), sources), holds_numbers); }
};

Sequence sequence_of(const Item& list) {
  if (const Item* contents = sequence_in(list))
    return {contents->cell().item.value(), contents->holds_numbers(), {&contents->cell()}};
  Sequence sequence;
  Values values;
  for (const Item& item : items_of(list)) values.push_back(sequence.admit(item));
  if (values.empty()) refuse("an empty list is used in a way that depends on the inputs");
  sequence.value = op::SequenceConstruct(values);
  return sequence;
}

void replace(const Item& list, Items items) { heap().mutate(list.cell(), Item::group(Kind::kItems, std::move(items))); }
void replace(const Item& list, const Sequence& sequence) { heap().mutate(list.cell(), sequence.contents()); }

bool is_known_position(const Item& list, Dim position) { return sequence_in(list) == nullptr && position.is_static(); }

size_t checked_position(Dim position, size_t length) {
  const int64_t index = position.value() + (position.value() < 0 ? static_cast<int64_t>(length) : 0);
  if (index < 0 || index >= static_cast<int64_t>(length)) throw Raised{"list index out of range"};
  return index;
}

/// An item at a position that the inputs decide.
Item select_among(const Items& items, Dim position) {
  if (items.empty()) throw Raised{"list index out of range"};
  const auto all_are = [&](auto is_like) { return std::all_of(items.begin(), items.end(), is_like); };
  const Item& first = items.front();
  if (all_are([&](const Item& i) { return i.is(Kind::kNumber) && i.number().kind() == first.number().kind(); })) {
    Values values;
    for (const Item& item : items) values.push_back(item.number().as(first.number().exact_dtype()));
    return Scalar::item(select(stack(values, 0), 0, position));
  }
  if (all_are([&](const Item& i) {
        return i.is(Kind::kTensor) && common_type(i.tensor().view->type, first.tensor().view->type);
      })) {
    Sequence parts;
    Values values;
    for (const Item& item : items) values.push_back(parts.admit(item));
    const bool have_one_shape = all_are([&](const Item& i) { return i.tensor().shape() == first.tensor().shape(); });
    const Value selected = have_one_shape ? select(stack(values, 0), 0, position)
                                          : op::SequenceAt(op::SequenceConstruct(values), to_value(position));
    return new_tensor(selected, std::nullopt, parts.sources);
  }
  return Item::choice(to_value(mod(position, items.size())), items);
}

Item get(const Item& list, Dim position) {
  if (const Item* sequence = sequence_in(list)) return item_at(*sequence, position);
  const Items& items = (list.is(Kind::kList) ? list.cell().item : list).items();
  return position.is_static() ? items[checked_position(position, items.size())] : select_among(items, position);
}

/// Python's way with a bound of a slice.
Dim clamped(Dim position, Dim length) { return clamp(from_front(position, length), 0, length); }

void insert(const Item& list, std::optional<Dim> position, const Item& item) {
  if (is_known_position(list, position.value_or(0))) {
    Items items = items_of(list);
    items.insert(position ? items.begin() + clamped(*position, items.size()).value() : items.end(), item);
    return replace(list, std::move(items));
  }
  Sequence sequence = sequence_of(list);
  sequence.insert(item, position ? to_value(clamped(*position, length_of(list))) : Value());
  replace(list, sequence);
}

void erase(const Item& list, Dim position) {
  if (is_known_position(list, position)) {
    Items items = items_of(list);
    items.erase(items.begin() + static_cast<int64_t>(checked_position(position, items.size())));
    return replace(list, std::move(items));
  }
  Sequence sequence = sequence_of(list);
  sequence.value = op::SequenceErase(sequence.value, to_value(position));
  replace(list, sequence);
}

Item set_item(const Arguments& a) {
  const Dim position = from_front(a.dim(1), length_of(a[0]));
  erase(a[0], position);
  insert(a[0], position, a[2]);
  return a[0];
}

Item pop(const Arguments& a) {
  const Dim position = a.has(1) ? a.dim(1) : -1;
  Item item = get(a[0], position);
  erase(a[0], position);
  return item;
}

Item copy(const Item& list) {
  return list.is(Kind::kList) ? Item::reference(Kind::kList, heap().new_cell(list.cell().item))
                              : new_list(list.items());
}

/// Appends `count` items of a sequence, in a Loop.
void append_from(Sequence& target, const Sequence& source, Dim first, Dim count, Dim step) {
  const auto append_one = [&](Dim i, const Values& carried) {
    return LoopStep{
        .carried = {op::SequenceInsert(carried[0], op::SequenceAt(source.value, to_value(first + i * step)))}};
  };
  target.value = loop(count, {}, {target.value}, append_one).front();
  target.holds_numbers = source.holds_numbers;
  target.sources.insert(target.sources.end(), source.sources.begin(), source.sources.end());
}

Item extend(const Item& list, const Item& more) {
  if (sequence_in(more) != nullptr) {
    if (length_of(list) == 0) {
      replace(list, sequence_of(more));
    } else {
      Sequence sequence = sequence_of(list);
      append_from(sequence, sequence_of(more), 0, length_of(more), 1);
      replace(list, sequence);
    }
  } else if (sequence_in(list) != nullptr) {
    for (const Item& item : items_of(more)) insert(list, std::nullopt, item);
  } else {
    Items items = items_of(list);
    for (const Item& item : items_of(more)) items.push_back(item);
    replace(list, std::move(items));
  }
  return list;
}

Items repeated(const Item& list, Dim times) {
  const Items items = items_of(list);
  const int64_t count = items.empty() ? 0 : std::max<int64_t>(times.value(), 0);
  kContainerLength.check(count);
  kContainerLength.check(count * std::ssize(items));
  Items result;
  for (int64_t i = 0; i < count; ++i) result.insert(result.end(), items.begin(), items.end());
  return result;
}

Item sliced(const Arguments& a) {
  const auto is_known = [&](size_t i) { return !a.has(i) || a.number(i).is_known(); };
  if (sequence_in(a[0]) == nullptr && is_known(1) && is_known(2)) {
    const Items items = items_of(a[0]);
    Items part;
    for (const int64_t position : slice_positions(a, std::ssize(items))) part.push_back(items[position]);
    return a[0].is(Kind::kTuple) ? Item::tuple(std::move(part)) : new_list(std::move(part));
  }
  const Sequence source = sequence_of(a[0]);
  const Dim length = length_of(a[0]);
  const int64_t step = a.integer(3, 1);
  if (step == 0) throw Raised{"slice step cannot be zero"};
  const auto bound = [&](size_t i, Dim open) {
    if (!a.has(i) || a.dim(i) == INT64_MAX) return open;
    const Dim wrapped = from_front(a.dim(i), length);
    return step > 0 ? clamp(wrapped, 0, length) : clamp(wrapped, -1, length - 1);
  };
  const Dim first = bound(1, step > 0 ? 0 : length - 1);
  Sequence part{op::SequenceEmpty({.dtype = source.value.dtype()})};
  append_from(part, source, first, max(ceil_div(bound(2, step > 0 ? length : -1) - first, step), 0), step);
  return Item::reference(Kind::kList, heap().new_cell(part.contents()));
}

/// Folds a list of numbers. For one of unknown length, `reduction` does it on a tensor.
Scalar folded(const Item& list, Scalar (*step)(const Scalar&, const Scalar&), std::optional<Scalar> start,
              std::string_view reduction) {
  if (sequence_in(list) != nullptr && !length_of(list).is_static()) {
    Sequence sequence = sequence_of(list);
    if (start) sequence.value = op::SequenceInsert(sequence.value, start->as(sequence.value.dtype()));
    return lower::call(reduction, {op::ConcatFromSequence(sequence.value, {.axis = 0, .new_axis = 1})}).scalar();
  }
  for (const Item& item : items_of(list)) start = start ? step(*start, item.number()) : item.number();
  if (!start) throw Raised{"the list is empty"};
  return *start;
}

Scalar either_is_true(const Scalar& a, const Scalar& b) { return either(a, truth_of(b)); }
Scalar both_are_true(const Scalar& a, const Scalar& b) { return both(a, truth_of(b)); }

bool comes_before(const Item& a, const Item& b) {
  if (a.is(Kind::kString)) return a.text() < b.text();
  if (!a.is(Kind::kTuple) && !a.is(Kind::kList)) return compare_less(number_of(a), number_of(b)).to_bool();
  const Nested nested;
  const Items left = items_of(a);
  const Items right = items_of(b);
  return std::lexicographical_compare(left.begin(), left.end(), right.begin(), right.end(), comes_before);
}

Items sorted(const Item& list, bool is_reversed) {
  Items items = items_of(list);
  std::stable_sort(items.begin(), items.end(),
                   [&](const Item& a, const Item& b) { return is_reversed ? comes_before(b, a) : comes_before(a, b); });
  return items;
}

Item extreme(const Arguments& a, bool is_least) {
  if (a.size() == 2) return comes_before(a[is_least ? 1 : 0], a[is_least ? 0 : 1]) ? a[1] : a[0];
  return folded(a[0], is_least ? least_of : greatest_of, std::nullopt, is_least ? "min" : "max");
}

Scalar count_of(const Arguments& a) {
  Scalar count = 0;
  for (const Item& item : items_of(a[0])) count = sum_of(count, are_equal(item, a[1]));
  return count;
}

Item contains(const Arguments& a) {
  Scalar found = false;
  for (const Item& item : items_of(a[0])) found = either(found, are_equal(item, a[1]));
  return found;
}

int64_t index_of(const Arguments& a) {
  const Items items = items_of(a[0]);
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Item& item) { return are_equal(item, a[1]).to_bool(); });
  if (found == items.end()) throw Raised{"the value is not in the list"};
  return found - items.begin();
}

Item broadcast_sizes(const Arguments& a) {
  return list_of_sizes(broadcast(unpacked<Shape>(operand_of(a[0])), unpacked<Shape>(operand_of(a[1]))));
}

void add_changes(BuiltinTable& table) {
  using A = const Arguments&;
  table.add({"append"}, [](A a) { return insert(a[0], std::nullopt, a[1]), a[0]; });
  table.add({"insert"}, [](A a) { return insert(a[0], a.dim(1), a[2]), Item(); });
  table.add({"extend", "add_"}, [](A a) { return extend(a[0], a[1]); });
  table.add({"_set_item"}, set_item);
  table.add({"pop", "Delete"}, pop);
  table.add({"remove"}, [](A a) { return erase(a[0], index_of(a)), Item(); });
  table.add({"clear"}, [](A a) { return replace(a[0], Items()), Item(); });
  table.add({"mul_"}, [](A a) { return replace(a[0], repeated(a[0], a.dim(1))), a[0]; });
  table.add({"sort"}, [](A a) { return replace(a[0], sorted(a[0], a.integer(1, 0) != 0)), Item(); });
  table.add({"reverse"}, [](A a) {
    const Items backwards{a[0], {}, {}, -1};
    heap().mutate(a[0].cell(), sliced(Arguments(backwards)).cell().item);
    return Item();
  });
}

}  // namespace

Ints slice_positions(const Arguments& arguments, int64_t length) {
  const int64_t step = arguments.integer(3, 1);
  if (step == 0) throw Raised{"slice step cannot be zero"};
  const int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](size_t position, int64_t open) {
    const int64_t given = arguments.integer(position, INT64_MAX);
    return given == INT64_MAX ? open : std::clamp(given < 0 ? given + length : given, low, length + low);
  };
  const int64_t first = bound(1, step > 0 ? 0 : length - 1);
  const int64_t count = ceil_div(bound(2, step > 0 ? length : -1) - first, step).value();
  Ints positions;
  for (int64_t i = 0; i < count; ++i) positions.push_back(first + i * step);
  return positions;
}

BuiltinTable list_builtins() {
  using A = const Arguments&;
  BuiltinTable table;
  add_changes(table);
  table.add({"len"}, [](A a) -> Item { return length_of(a[0]); });
  table.add({"__getitem__", "getitem", "select", "TupleIndex"}, [](A a) { return get(a[0], a.dim(1)); });
  table.add({"slice"}, sliced);
  table.add({"list", "copy", "Size"}, [](A a) { return copy(a[0]); });
  table.add({"add"}, [](A a) { return extend(copy(a[0]), a[1]); });
  table.add({"mul"},
            [](A a) { return new_list(a[0].is(Kind::kList) ? repeated(a[0], a.dim(1)) : repeated(a[1], a.dim(0))); });
  table.add({"sorted"}, [](A a) { return new_list(sorted(a[0], false)); });
  table.add({"eq"}, [](A a) -> Item { return are_equal(a[0], a[1]); });
  table.add({"ne"}, [](A a) -> Item { return negation(are_equal(a[0], a[1])); });
  table.add({"__contains__"}, contains);
  table.add({"count"}, [](A a) -> Item { return count_of(a); });
  table.add({"index"}, [](A a) -> Item { return index_of(a); });
  table.add({"min"}, [](A a) { return extreme(a, true); });
  table.add({"max"}, [](A a) { return extreme(a, false); });
  table.add({"sum", "sym_sum"}, [](A a) -> Item { return folded(a[0], sum_of, 0, "sum"); });
  table.add({"any"}, [](A a) -> Item { return folded(a[0], either_is_true, false, "any"); });
  table.add({"all"}, [](A a) -> Item { return folded(a[0], both_are_true, true, "all"); });
  table.add({"_infer_size", "broadcast_shapes"}, broadcast_sizes);
  return table;
}

}  // namespace pt2onnx::interpret
