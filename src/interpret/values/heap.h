#pragma once

// Everything that a program can change is a cell: a variable, an attribute, a storage, the contents of a list.
// So a branch or a loop's body can be run on trial, asked what it changed, and undone.

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "interpret/values/doubts.h"
#include "interpret/values/item.h"
#include "interpret/values/limits.h"

namespace pt2onnx::interpret {

inline constexpr Code kUnknownAliasing{"unknown-aliasing"};

struct Cell {
  Item item = Item(Item::Kind::kUnset);
  int64_t born = 0;

  /// The storages or lists that this one may really be, and those that may really be this one.
  std::vector<Cell*> sources = {};
  std::vector<Cell*> copies = {};
  /// The storages that are this one only at a few sizes, such as 1, each with the condition that it is not.
  std::vector<std::pair<Cell*, const Doubt*>> rare_aliases = {};
  /// Those conditions, for the ones that have been changed. Its contents are right only if they hold.
  std::vector<const Doubt*> doubts = {};
};

struct Object {
  const Class* type = nullptr;
  std::string path = {};  // Of a module, from the root.
  int64_t born = 0;
  bool is_copy = false;  // It stands for an object that others may hold, so it cannot be changed.
  std::map<std::string, Cell, std::less<>> attributes = {};
};

/// Owns what items refer to. While it lives it is its thread's `heap()`.
class Heap {
 public:
  explicit Heap(Budget budget);
  ~Heap();
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  template <typename T>
  T* keep(T object) {
    auto owner = std::make_shared<T>(std::move(object));
    kept_.push_back(owner);
    return owner.get();
  }
  Cell* new_cell(Item item, const std::vector<Cell*>& sources = {});
  /// What `born` is for something made now.
  int64_t now() const { return clock_; }
  /// Whether something was made before the innermost trial began.
  bool predates_trial(int64_t born) const { return born < trial_start_; }

  void assign(Cell& cell, Item item);
  /// Changes a storage or a list in place. Whatever may or may not be the same one can no longer be read.
  void mutate(Cell& cell, Item item);
  /// Counts work against the limits.
  void spend(int64_t steps = 1);
  /// Whether half of the budget is gone, so that long loops should no longer be unrolled.
  bool is_running_low() const;

 private:
  friend class Trial;
  friend class Nested;

  Budget budget_;
  std::deque<Cell> cells_;
  std::vector<std::shared_ptr<void>> kept_;
  std::vector<std::pair<Cell*, Item>> journal_;  // The earlier items of cells that trials have changed.
  int64_t clock_ = 0;
  int64_t trial_start_ = 0;
  int64_t steps_ = 0;
  int64_t depth_ = 0;
  Heap* previous_;
};

Heap& heap();

/// Whether two different cells may really be one storage or list.
bool may_be_one(Cell& a, Cell& b);

/// When it ends, every cell that is older than it gets its item back.
class Trial {
 public:
  Trial();
  ~Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  /// The older cells that were assigned, in the order of their first assignment.
  std::vector<Cell*> changed() const;

 private:
  size_t journal_start_;
  int64_t outer_start_;
};

/// One level of a recursion whose depth the model decides.
class Nested {
 public:
  Nested();
  ~Nested();
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
};

}  // namespace pt2onnx::interpret
