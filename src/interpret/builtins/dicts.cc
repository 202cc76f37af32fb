#include "graph/algebra.h"
#include "interpret/builtins/builtins.h"
#include "interpret/builtins/numbers.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpret {
namespace {

Scalar is_key(const Item& key, const Item& wanted) {
  return key.is(Item::Kind::kTensor) ? key.is_identical(wanted) : are_equal(key, wanted);
}

/// The key's position among the entries, or their number.
size_t position_of(const Item& dict, const Item& key) {
  const Items& entries = entries_of(dict);
  size_t position = 0;
  while (position < entries.size() && !is_key(entries[position], key).to_bool()) position += 2;
  return position;
}

void set_entries(const Item& dict, Items entries) {
  heap().mutate(dict.cell(), Item::group(Item::Kind::kEntries, std::move(entries)));
}

void set(const Item& dict, const Item& key, const Item& value) {
  Items entries = entries_of(dict);
  const size_t position = position_of(dict, key);
  if (position == entries.size()) entries.insert(entries.end(), {key, {}});
  entries[position + 1] = value;
  set_entries(dict, std::move(entries));
}

/// A key that the inputs decide gives a choice among the values that it may have.
Item look_up(const Item& dict, const Item& key, std::optional<Item> fallback) {
  const Items& entries = entries_of(dict);
  std::vector<Scalar> matches;
  Items candidates;
  for (size_t i = 0; i < entries.size(); i += 2) {
    const Scalar match = is_key(entries[i], key);
    if (match.is(1)) return entries[i + 1];
    if (match.is(0)) continue;
    matches.push_back(match);
    candidates.push_back(entries[i + 1]);
  }
  if (fallback) candidates.push_back(*fallback);
  if (candidates.empty()) throw Raised{"KeyError: " + message_of(key)};
  Value position = to_value(candidates.size() - 1);
  for (size_t i = 0; i + 1 < candidates.size(); ++i) position = where(matches[i].as(DType::kBool), i, position);
  return subscript(Item::tuple(std::move(candidates)), to_dim(position, {.min = 0}));
}

Item pop_entry(const Arguments& a) {
  Items entries = entries_of(a[0]);
  const size_t position = position_of(a[0], a[1]);
  if (position == entries.size()) return look_up(a[0], a[1], a.size() > 2 ? std::optional(a[2]) : std::nullopt);
  Item value = entries[position + 1];
  const auto entry = entries.begin() + static_cast<int64_t>(position);
  entries.erase(entry, entry + 2);
  set_entries(a[0], std::move(entries));
  return value;
}

/// TorchScript's `popitem` takes the first entry, unlike Python's.
Item pop_item(const Arguments& a) {
  const Items entries = entries_of(a[0]);
  if (entries.empty()) throw Raised{"popitem(): dictionary is empty"};
  set_entries(a[0], {entries.begin() + 2, entries.end()});
  return Item::tuple({entries[0], entries[1]});
}

Item listed(const Item& dict, Item (*make)(const Item& key, const Item& value)) {
  const Items& entries = entries_of(dict);
  Items items;
  for (size_t i = 0; i < entries.size(); i += 2) items.push_back(make(entries[i], entries[i + 1]));
  return new_list(std::move(items));
}

Item has_key(const Arguments& a) {
  const Items& entries = entries_of(a[0]);
  Scalar found = false;
  for (size_t i = 0; i < entries.size(); i += 2) found = either(found, is_key(entries[i], a[1]));
  return found;
}

}  // namespace

Item dict_with(const Items& entries) {
  Item dict = new_dict({});
  for (size_t i = 0; i + 1 < entries.size(); i += 2) set(dict, entries[i], entries[i + 1]);
  return dict;
}

BuiltinTable dict_builtins() {
  using A = const Arguments&;
  using I = const Item&;
  BuiltinTable table;
  table.add({"len"}, [](A a) -> Item { return length_of(a[0]); });
  table.add({"__getitem__"}, [](A a) { return look_up(a[0], a[1], std::nullopt); });
  table.add({"get"}, [](A a) { return look_up(a[0], a[1], a.size() > 2 ? a[2] : Item()); });
  table.add({"__contains__"}, has_key);
  table.add({"keys"}, [](A a) { return listed(a[0], [](I key, I) { return key; }); });
  table.add({"values"}, [](A a) { return listed(a[0], [](I, I value) { return value; }); });
  table.add({"items"}, [](A a) { return listed(a[0], [](I key, I value) { return Item::tuple({key, value}); }); });
  table.add({"copy"}, [](A a) { return new_dict(entries_of(a[0])); });
  table.add({"_set_item"}, [](A a) { return set(a[0], a[1], a[2]), Item(); });
  table.add({"pop", "Delete"}, pop_entry);
  table.add({"popitem"}, pop_item);
  table.add({"clear"}, [](A a) { return set_entries(a[0], {}), Item(); });
  table.add({"setdefault"}, [](A a) {
    if (position_of(a[0], a[1]) == entries_of(a[0]).size()) set(a[0], a[1], a[2]);
    return look_up(a[0], a[1], std::nullopt);
  });
  table.add({"update"}, [](A a) {
    const Items more = entries_of(a[1]);
    for (size_t i = 0; i < more.size(); i += 2) set(a[0], more[i], more[i + 1]);
    return Item();
  });
  return table;
}

}  // namespace pt2onnx::interpret
