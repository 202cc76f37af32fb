#include "interpret/values/heap.h"

#include <algorithm>
#include <unordered_set>

#include "graph/builder.h"

namespace pt2onnx::interpret {
namespace {

thread_local Heap* current_heap = nullptr;

/// The cell first, then all that it may be, then all that may be any of those.
std::vector<Cell*> possible_aliases(Cell& cell) {
  std::vector<Cell*> found{&cell};
  std::unordered_set<Cell*> seen{&cell};
  for (const auto links : {&Cell::sources, &Cell::copies}) {
    for (size_t i = 0; i < found.size(); ++i) {
      for (Cell* other : found[i]->*links) {
        if (seen.insert(other).second) found.push_back(other);
      }
    }
  }
  return found;
}

/// What lies beyond a rare alias is untouched if that one is.
void doubt_rare_aliases(Cell& changed) {
  for (const auto& [first, doubt] : changed.rare_aliases) {
    std::vector<Cell*> pending{first};
    std::unordered_set<Cell*> seen{&changed, first};
    while (!pending.empty()) {
      heap().spend();
      Cell& cell = *pending.back();
      pending.pop_back();
      if (std::count(cell.doubts.begin(), cell.doubts.end(), doubt) == 0) cell.doubts.push_back(doubt);
      for (const auto& further : cell.rare_aliases) {
        if (seen.insert(further.first).second) pending.push_back(further.first);
      }
    }
  }
}

Item stale_item() {
  return Item::failed(
      Error(kUnknownAliasing, "this changes a tensor or list in place, and one that is read later may or may not be it")
          .help("clone it before the change, or use the operator's out-of-place form")
          .at(*Builder::current().location()));
}

}  // namespace

Heap::Heap(Budget budget) : budget_(budget), previous_(std::exchange(current_heap, this)) {}
Heap::~Heap() { current_heap = previous_; }
Heap& heap() { return *current_heap; }

bool may_be_one(Cell& a, Cell& b) {
  const std::vector<Cell*> aliases = possible_aliases(a);
  return std::find(aliases.begin() + 1, aliases.end(), &b) != aliases.end();
}

Cell* Heap::new_cell(Item item, const std::vector<Cell*>& sources) {
  Cell& cell = cells_.emplace_back(Cell{.item = std::move(item), .born = clock_, .sources = sources});
  for (Cell* source : sources) source->copies.push_back(&cell);
  return &cell;
}

void Heap::assign(Cell& cell, Item item) {
  if (predates_trial(cell.born)) journal_.emplace_back(&cell, std::move(cell.item));
  cell.item = std::move(item);
}

void Heap::mutate(Cell& cell, Item item) {
  if (!cell.sources.empty() || !cell.copies.empty()) {
    const Item stale = stale_item();
    for (Cell* other : possible_aliases(cell)) {
      spend();
      doubt_rare_aliases(*other);
      if (other != &cell && !other->item.is(Item::Kind::kFailed)) assign(*other, stale);
    }
  }
  doubt_rare_aliases(cell);
  assign(cell, std::move(item));
}

void Heap::spend(int64_t steps) {
  budget_.steps.check(steps_ += steps);
  budget_.nodes.check(Builder::current().graph().nodes_created());
}

bool Heap::is_running_low() const {
  return steps_ > budget_.steps.most / 2 || Builder::current().graph().nodes_created() > budget_.nodes.most / 2;
}

Trial::Trial()
    : journal_start_(heap().journal_.size()), outer_start_(std::exchange(heap().trial_start_, ++heap().clock_)) {}

Trial::~Trial() {
  auto& journal = heap().journal_;
  for (; journal.size() > journal_start_; journal.pop_back()) {
    journal.back().first->item = std::move(journal.back().second);
  }
  heap().trial_start_ = outer_start_;
}

std::vector<Cell*> Trial::changed() const {
  const auto& journal = heap().journal_;
  std::vector<Cell*> cells;
  std::unordered_set<Cell*> seen;
  for (size_t i = journal_start_; i < journal.size(); ++i) {
    if (seen.insert(journal[i].first).second) cells.push_back(journal[i].first);
  }
  return cells;
}

Nested::Nested() {
  heap().spend();
  kNesting.check(heap().depth_ + 1);
  ++heap().depth_;
}

Nested::~Nested() { --heap().depth_; }

}  // namespace pt2onnx::interpret
