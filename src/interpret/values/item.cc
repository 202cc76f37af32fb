#include "interpret/values/item.h"

#include <algorithm>
#include <cmath>

#include "interpret/values/heap.h"

namespace pt2onnx::interpret {
namespace {

bool is_same_number(const Scalar& a, const Scalar& b) {
  if (a.kind() != b.kind() || a.is_known() != b.is_known()) return false;
  if (a.kind() == Scalar::Kind::kInt) return a.to_dim() == b.to_dim();
  if (!a.is_known()) return a.as(a.exact_dtype()) == b.as(b.exact_dtype());
  const double x = a.to_double();
  const double y = b.to_double();
  return (x == y || (std::isnan(x) && std::isnan(y))) && std::signbit(x) == std::signbit(y) &&
         a.imaginary() == b.imaginary();
}

}  // namespace

struct Item::Parts {
  std::string text = {};
  Items items = {};
  const Class* type = nullptr;
  const Function* function = nullptr;
  const Pieces* pieces = nullptr;
  std::shared_ptr<const Error> error = {};
  int64_t depth = 1;
};

Item::Item(Kind kind, Parts parts) : kind_(kind) {
  for (const Item& item : parts.items) parts.depth = std::max(parts.depth, item.parts_ ? item.parts_->depth + 1 : 1);
  kNesting.check(parts.depth);
  kContainerLength.check(std::ssize(parts.items) + std::ssize(parts.text));
  // A list's items are copied at each change, and the old ones then freed.
  heap().spend(std::ssize(parts.items) / (kind == Kind::kTuple ? 1 : 16) + std::ssize(parts.text) / 64);
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

Item Item::string(std::string text) { return {Kind::kString, {.text = std::move(text)}}; }
Item Item::global(std::string name) { return {Kind::kGlobal, {.text = std::move(name)}}; }
Item Item::function(const Function& function) { return {Kind::kFunction, {.function = &function}}; }
Item Item::tuple(Items items, const Class* type) { return group(Kind::kTuple, std::move(items), type); }
Item Item::group(Kind kind, Items items, const Class* type) {
  return {kind, {.items = std::move(items), .type = type}};
}

Item Item::reference(Kind kind, Cell* cell) {
  Item item(kind);
  item.referent_ = cell;
  return item;
}

Item Item::sequence(Cell* storage, bool holds_numbers, const Pieces* pieces) {
  Item item(Kind::kSequence, {.pieces = pieces});
  item.referent_ = storage;
  item.holds_numbers_ = holds_numbers;
  return item;
}

Item Item::choice(Value selector, Items alternatives) {
  Item item = group(Kind::kChoice, std::move(alternatives));
  item.value_ = selector;
  return item;
}

Item Item::failed(std::optional<Error> error) {
  return error ? Item(Kind::kFailed, {.error = std::make_shared<const Error>(*error)}) : Item(Kind::kFailed);
}

bool Item::is_poison() const { return kind_ == Kind::kFailed && !parts_; }

bool Item::is_identical(const Item& other) const {
  if (kind_ != other.kind_ || referent_ != other.referent_ || value_ != other.value_) return false;
  if (kind_ == Kind::kNumber) return is_same_number(number_, other.number_);
  if (kind_ == Kind::kString || kind_ == Kind::kGlobal) return parts_->text == other.parts_->text;
  if (kind_ == Kind::kFunction) return parts_->function == other.parts_->function;
  return parts_ == other.parts_;
}

const Item& Item::checked() const {
  if (is_poison()) throw Poisoned{};
  if (kind_ == Kind::kFailed) throw Error(*parts_->error);
  if (kind_ == Kind::kUnset) throw Error(kBadFile, "the file is damaged: it reads a variable that has no value");
  if (kind_ == Kind::kUnused) throw Raised{"a placeholder is read"};
  return *this;
}

void Item::expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  checked();
  if (kind_ == Kind::kChoice) refuse("a value whose type or text depends on the inputs is used as {}", wanted);
  throw Error(kInvalidModel, "{} is used as {}", describe_kind(*this), wanted);
}

const Scalar& Item::number() const {
  expect(is(Kind::kNumber), "a number");
  return number_;
}

const std::string& Item::text() const {
  expect(is(Kind::kString) || is(Kind::kGlobal), "a string");
  return parts_->text;
}

Tensor& Item::tensor() const {
  expect(is(Kind::kTensor), "a tensor");
  return *static_cast<Tensor*>(referent_);
}

Object& Item::object() const {
  expect(is(Kind::kObject), "an object");
  return *static_cast<Object*>(referent_);
}

const Function& Item::function() const {
  expect(is(Kind::kFunction), "a function");
  return *parts_->function;
}

Cell& Item::cell() const {
  expect(is(Kind::kList) || is(Kind::kDict) || is(Kind::kSequence), "a list or a dict");
  return *static_cast<Cell*>(referent_);
}

Value Item::value() const {
  expect(is(Kind::kValue) || is(Kind::kChoice), "a tensor");
  return value_;
}

const Items& Item::items() const {
  expect(is(Kind::kTuple) || is(Kind::kItems) || is(Kind::kEntries) || is(Kind::kChoice), "a tuple");
  return parts_->items;
}

const Pieces* Item::pieces() const { return parts_ ? parts_->pieces : nullptr; }

const Class* Item::type() const { return parts_ ? parts_->type : nullptr; }

std::string_view describe_kind(const Item& item) {
  switch (item.kind()) {
    case Item::Kind::kNone:
      return "None";
    case Item::Kind::kNumber:
      return "a number";
    case Item::Kind::kString:
      return "a string";
    case Item::Kind::kTensor:
    case Item::Kind::kValue:
      return "a tensor";
    case Item::Kind::kTuple:
      return "a tuple";
    case Item::Kind::kList:
    case Item::Kind::kItems:
    case Item::Kind::kSequence:
      return "a list";
    case Item::Kind::kDict:
    case Item::Kind::kEntries:
      return "a dict";
    case Item::Kind::kObject:
      return "an object";
    case Item::Kind::kGlobal:
    case Item::Kind::kFunction:
      return "a function";
    default:
      return "a value";
  }
}

}  // namespace pt2onnx::interpret
