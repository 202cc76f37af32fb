#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/scalar.h"
#include "program/program.h"

namespace pt2onnx::interpret {

struct Cell;
struct Object;
struct Pieces;
struct Tensor;
class Item;
using Items = std::vector<Item>;

/// Thrown on the use of a result whose failure has been reported already.
struct Poisoned {};

/// Thrown where the model itself raises an exception.
struct Raised {
  std::string message;
  Location location = {};
};

/// A value of the program being interpreted. Items never change: what can change lives in the heap's cells.
class Item {
 public:
  enum class Kind : uint8_t {
    kNone,
    kNumber,
    kString,  // Also a device.
    kTensor,
    kTuple,  // Also a NamedTuple, a packed weight, or an enum's member as its name and value.
    kList,   // Its cell holds kItems or kSequence.
    kDict,   // Its cell holds kEntries.
    kObject,
    kGlobal,    // A function or a class, by name.
    kFunction,  // A subgraph or a nested function.
    kChoice,    // One of several unlike items, selected at run time.
    kUnset,     // A variable before its first assignment.
    kUnused,    // TorchScript's `uninitialized`: a placeholder on a path that never reads it.
    kFailed,    // Using it is an error.
    // What only cells hold.
    kValue,  // The contents of a storage.
    kItems,
    kEntries,   // Keys and values in turn.
    kSequence,  // A list of unknown length. Its cell is a storage that holds an ONNX sequence.
  };

  Item() = default;
  explicit Item(Kind kind) : kind_(kind) {}
  template <typename Number, typename = std::enable_if_t<std::is_convertible_v<Number, Scalar>>>
  Item(Number number) : kind_(Kind::kNumber), number_(number) {}
  Item(Tensor* tensor) : kind_(Kind::kTensor), referent_(tensor) {}
  Item(Object* object) : kind_(Kind::kObject), referent_(object) {}
  explicit Item(Value contents) : kind_(Kind::kValue), value_(contents) {}

  static Item string(std::string text);
  static Item global(std::string name);
  static Item function(const Function& function);
  static Item tuple(Items items, const Class* type = nullptr);
  /// A kTuple, kItems or kEntries.
  static Item group(Kind kind, Items items, const Class* type = nullptr);
  /// A kList or kDict.
  static Item reference(Kind kind, Cell* cell);
  static Item sequence(Cell* storage, bool holds_numbers, const Pieces* pieces = nullptr);
  /// `selector` is an int64 scalar: the position of the alternative that holds.
  static Item choice(Value selector, Items alternatives);
  /// The error is reported only if the item is used. Without one, the failure was reported already.
  static Item failed(std::optional<Error> error = {});

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_none() const { return kind_ == Kind::kNone; }
  bool is_poison() const;
  /// Python's `is`, but numbers and strings that are known to be equal are identical too.
  bool is_identical(const Item& other) const;
  /// Throws unless the item can be used.
  const Item& checked() const;

  /// These throw if the item is of another kind.
  const Scalar& number() const;
  const std::string& text() const;
  Tensor& tensor() const;
  Object& object() const;
  const Function& function() const;
  Cell& cell() const;
  /// Of a kValue, or the selector of a kChoice.
  Value value() const;
  /// Of a group or a kChoice.
  const Items& items() const;

  /// Of a NamedTuple or an enum's member; else null.
  const Class* type() const;
  bool holds_numbers() const { return holds_numbers_; }
  /// Set for a kSequence that is still just what `split` or `unbind` gave.
  const Pieces* pieces() const;

 private:
  struct Parts;
  Item(Kind kind, Parts parts);
  void expect(bool holds, std::string_view wanted) const;

  Kind kind_ = Kind::kNone;
  bool holds_numbers_ = false;
  Scalar number_;
  Value value_;
  void* referent_ = nullptr;
  std::shared_ptr<const Parts> parts_;
};

/// What kind of thing it is, for messages: "a tensor".
std::string_view describe_kind(const Item& item);

}  // namespace pt2onnx::interpret
