#pragma once

// The operators that compute no tensor: those on numbers, strings, lists and dicts, and questions about tensors.

#include <initializer_list>
#include <string_view>
#include <unordered_map>

#include "interpret/values/item.h"

namespace pt2onnx::interpret {

class Arguments {
 public:
  explicit Arguments(const Items& items) : items_(items) {}

  const Items& all() const { return items_; }
  size_t size() const { return items_.size(); }
  /// Throws if there is no such argument.
  const Item& operator[](size_t position) const;
  /// Whether the argument is given, and is not None.
  bool has(size_t position) const { return position < size() && !items_[position].is_none(); }
  Scalar number(size_t position) const;
  Dim dim(size_t position) const { return number(position).to_dim(); }
  /// It must be known at export time.
  int64_t integer(size_t position, int64_t fallback) const { return has(position) ? dim(position).value() : fallback; }

 private:
  const Items& items_;
};

using Builtin = Item (*)(const Arguments& arguments);

/// By name without a namespace, since TorchScript and torch.export put the same operators in different ones.
class BuiltinTable {
 public:
  void add(std::initializer_list<std::string_view> names, Builtin builtin);
  Builtin find(std::string_view name) const;

 private:
  std::unordered_map<std::string_view, Builtin> builtins_;
};

/// The name and the kinds of the arguments select one. Null if there is none.
Builtin find_builtin(std::string_view name, const Items& arguments);
bool is_builtin_name(std::string_view name);

// Each table is for one kind of first argument, but the last, which is for any.
BuiltinTable number_builtins();
BuiltinTable string_builtins();
BuiltinTable list_builtins();
BuiltinTable dict_builtins();
BuiltinTable tensor_builtins();
BuiltinTable general_builtins();

/// Python's `str(item)`.
std::string text_of(const Item& item);
/// The same for the user to read, with a question mark for what is not known.
std::string message_of(const Item& item);
/// A dict of keys and values in turn, where a later key replaces an equal earlier one.
Item dict_with(const Items& entries);
/// The positions that `[start:end:step]` selects, from the arguments after the first.
Ints slice_positions(const Arguments& arguments, int64_t length);
/// Python's `container[key]`.
Item subscript(const Item& container, const Item& key);

}  // namespace pt2onnx::interpret
