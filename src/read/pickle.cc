#include "read/pickle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <unordered_map>

#include "read/archive.h"
#include "read/limits.h"
#include "read/pickle_names.h"
#include "read/saved_data.h"

namespace pt2onnx::read {
namespace {

using Kind = Data::Kind;

enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

/// A value under construction. It is sealed once it is a part of another, so no cycle can form.
struct Slot {
  std::shared_ptr<Data> data;
  int64_t depth = 1;
  int64_t references = 1;  // What a walk would visit if it did not notice sharing.
  bool is_sealed = false;

  void account_for(Slot& part) {
    part.is_sealed = true;
    if (is_sealed) damaged("a pickle contains itself");
    kPickleNesting.check(depth = std::max(depth, part.depth + 1));
    kPickleReferences.check(references += part.references);
  }
};

class Unpickler {
 public:
  Unpickler(std::string_view pickle, StorageLookup storages) : rest_(pickle), storages_(storages) {}

  DataPtr run() {
    for (auto opcode = next_opcode(); opcode != Opcode::kStop; opcode = next_opcode()) step(opcode);
    return pop().data;
  }

 private:
  Opcode next_opcode() {
    kPickleReferences.check(++steps_);
    return static_cast<Opcode>(take_unsigned(1));
  }

  void step(Opcode opcode) {
    switch (opcode) {
      // clang-format off
      case Opcode::kProto: take(1); break;
      case Opcode::kFrame: take(8); break;
      case Opcode::kMark: marks_.push_back(stack_.size()); break;
      case Opcode::kNone: push_shared(none_, {}); break;
      case Opcode::kNewTrue: push_shared(true_, {.kind = Kind::kBool, .integer = 1}); break;
      case Opcode::kNewFalse: push_shared(false_, {.kind = Kind::kBool}); break;
      case Opcode::kBinInt1: push_byte(static_cast<uint8_t>(take_unsigned(1))); break;
      case Opcode::kBinInt2: push_int(static_cast<int64_t>(take_unsigned(2))); break;
      case Opcode::kBinInt: push_int(take_signed(4)); break;
      case Opcode::kLong1: push_int(take_signed(take_unsigned(1))); break;
      case Opcode::kBinFloat: push({.kind = Kind::kFloat, .real = take_float()}); break;
      case Opcode::kShortBinUnicode: case Opcode::kShortBinString: case Opcode::kShortBinBytes: push_string(1); break;
      case Opcode::kBinUnicode: case Opcode::kBinString: case Opcode::kBinBytes: push_string(4); break;
      case Opcode::kBinUnicode8: case Opcode::kBinBytes8: push_string(8); break;
      case Opcode::kEmptyList: case Opcode::kEmptySet: push({.kind = Kind::kList}); break;
      case Opcode::kEmptyDict: push({.kind = Kind::kDict}); break;
      case Opcode::kEmptyTuple: push_tuple(0); break;
      case Opcode::kTuple1: push_tuple(1); break;
      case Opcode::kTuple2: push_tuple(2); break;
      case Opcode::kTuple3: push_tuple(3); break;
      case Opcode::kTuple: push_tuple(count_since_mark()); break;
      case Opcode::kAppend: extend(Kind::kList, 1); break;
      case Opcode::kAppends: case Opcode::kAddItems: extend(Kind::kList, count_since_mark()); break;
      case Opcode::kSetItem: extend(Kind::kDict, 2); break;
      case Opcode::kSetItems: extend(Kind::kDict, count_since_mark()); break;
      case Opcode::kBinPut: remember(take_unsigned(1)); break;
      case Opcode::kLongBinPut: remember(take_unsigned(4)); break;
      case Opcode::kMemoize: remember(memo_.size()); break;
      case Opcode::kBinGet: recall(take_unsigned(1)); break;
      case Opcode::kLongBinGet: recall(take_unsigned(4)); break;
      case Opcode::kGlobal: push_name_from_lines(); break;
      case Opcode::kStackGlobal: push_name_from_stack(); break;
      case Opcode::kBinPersId: push(load_pickled_storage(pop().data, storages_)); break;
      case Opcode::kReduce: call(); break;
      case Opcode::kNewObj: instantiate(); break;
      case Opcode::kBuild: set_state(); break;
      default: damaged("a pickle has the unsupported opcode 0x{:02x}", static_cast<int>(opcode));
        // clang-format on
    }
    kPickleValues.check(std::ssize(slots_) + std::ssize(marks_));
    kPickleValues.check(std::ssize(stack_) + std::ssize(memo_) / 2);
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) damaged("a pickle ends too early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  uint64_t take_unsigned(uint64_t width) {
    if (width > 8) damaged("a pickle has an integer of more than 64 bits");
    uint64_t value = 0;
    int shift = 0;
    for (const char byte : take(width)) {
      value |= uint64_t{static_cast<uint8_t>(byte)} << shift;
      shift += 8;
    }
    return value;
  }

  int64_t take_signed(uint64_t width) {
    if (width == 0) return 0;
    const uint64_t value = take_unsigned(width);
    const uint64_t unused_bits = 64 - 8 * width;
    return static_cast<int64_t>(value << unused_bits) >> unused_bits;
  }

  double take_float() { return std::bit_cast<double>(__builtin_bswap64(take_unsigned(8))); }

  Slot& push(Data data) {
    stack_.push_back(&slots_.emplace_back(Slot{std::make_shared<Data>(std::move(data))}));
    return *stack_.back();
  }
  /// Most values of a large pickle are one of a few.
  void push_shared(Slot*& known, Data data) {
    if (known != nullptr) return stack_.push_back(known);
    known = &push(std::move(data));
  }
  void push_byte(uint8_t value) { push_shared(bytes_[value], {.kind = Kind::kInt, .integer = value}); }
  void push_int(int64_t value) { push({.kind = Kind::kInt, .integer = value}); }
  void push_string(uint64_t width) { push({.kind = Kind::kString, .text = std::string(take(take_unsigned(width)))}); }

  std::vector<Slot*> pop_many(size_t count) {
    need(count);
    std::vector<Slot*> popped(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }
  Slot& pop() {
    Slot& popped = top();
    stack_.pop_back();
    return popped;
  }
  Slot& top() {
    need(1);
    return *stack_.back();
  }
  void need(size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) damaged("a pickle uses a value that it lacks");
  }

  size_t count_since_mark() {
    if (marks_.empty()) damaged("a pickle closes a group that it did not open");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  static void add_items(Slot& whole, const std::vector<Slot*>& parts) {
    if (whole.data->items.empty()) whole.data->items.reserve(parts.size());
    for (Slot* part : parts) {
      whole.account_for(*part);
      whole.data->items.push_back(part->data);
    }
  }

  void push_tuple(size_t count) {
    const std::vector<Slot*> parts = pop_many(count);
    add_items(push({.kind = Kind::kTuple}), parts);
  }

  void extend(Kind kind, size_t count) {
    const std::vector<Slot*> parts = pop_many(count);
    if (top().data->kind != kind || (kind == Kind::kDict && count % 2 != 0)) {
      damaged("a pickle adds items to something that cannot hold them");
    }
    add_items(top(), parts);
  }

  void remember(uint64_t key) { memo_[key] = &top(); }
  void recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) damaged("a pickle refers to a value that it has not defined");
    stack_.push_back(found->second);
  }

  void push_name(std::string_view module, std::string_view name) {
    push_copied(resolve_pickled_name(fmt::format("{}.{}", module, name))).is_sealed = true;
  }
  void push_name_from_lines() {
    const std::string_view module = take_line();
    push_name(module, take_line());
  }
  void push_name_from_stack() {
    const std::vector<Slot*> parts = pop_many(2);
    push_name(string_of(parts[0]->data), string_of(parts[1]->data));
  }

  /// For values made of earlier ones: a few bytes of pickle could copy a large one many times.
  Slot& push_copied(Data data) {
    const int64_t rank = data.tensor ? std::ssize(data.tensor->sizes) : 0;
    kPickleReferences.check(steps_ += 2 * (std::ssize(data.items) + rank) + std::ssize(data.text) / 8);
    return push(std::move(data));
  }

  const std::string& pop_callable() {
    const Data& callable = *pop().data;
    if (callable.kind != Kind::kObject) damaged("a pickle calls something that is not a function");
    return callable.text;
  }

  void call() {
    Slot& arguments = pop();
    Slot& result = push_copied(call_pickled_name(pop_callable(), arguments.data));
    // A tensor keeps none of its arguments, unless it is quantized.
    if (!result.data->items.empty()) result.account_for(arguments);
  }

  void instantiate() {
    pop();
    const std::string& name = pop_callable();
    if (!is_data_class(name)) damaged("a pickle makes an object of `{}`", name);
    push_copied({.kind = Kind::kObject, .text = name, .items = {make_data({.kind = Kind::kDict})}});
  }

  void set_state() {
    Slot& state = pop();
    Slot& object = top();
    if (object.data->kind == Kind::kDict) return;  // A state dict's `_metadata`.
    if (object.data->kind != Kind::kObject) damaged("a pickle gives state to something that is not an object");
    object.account_for(state);
    object.data->items = {state.data};
  }

  std::string_view rest_;
  StorageLookup storages_;
  std::deque<Slot> slots_;
  std::vector<Slot*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Slot*> memo_;
  Slot* none_ = nullptr;
  Slot* true_ = nullptr;
  Slot* false_ = nullptr;
  std::array<Slot*, 256> bytes_ = {};
  int64_t steps_ = 0;
};

}  // namespace

DataPtr read_pickle(std::string_view pickle, StorageLookup storages) { return Unpickler(pickle, storages).run(); }

DataPtr read_pickle(const Archive& archive, const std::string& stem) {
  return read_pickle(archive.text(stem + ".pkl"),
                     [&](const std::string& key) { return archive.storage(stem + "/" + key); });
}

}  // namespace pt2onnx::read
