#include <unordered_map>
#include <unordered_set>

#include "graph/algebra.h"
#include "graph/control.h"
#include "interpret/control/checkpoint.h"
#include "interpret/control/flow.h"
#include "interpret/control/pattern.h"
#include "support/temporarily.h"

namespace pt2onnx::interpret {
namespace {

/// Says which aliases an iteration passes on in terms of cells that outlive it. The tensors and lists that share
/// something made in the body all get `shared` as a source instead.
class SourceTracer {
 public:
  SourceTracer(const Outside& outside, Cell* shared) : outside_(outside), shared_(shared) {}

  void trace(Pattern& pattern) {
    std::vector<Cell*> pending = std::exchange(pattern.sources, {});
    std::unordered_set<Cell*> seen(pending.begin(), pending.end());
    for (size_t i = 0; i < pending.size(); ++i) {
      Cell* cell = pending[i];
      if (outside_.has(cell->born)) {
        pattern.sources.push_back(cell);
        continue;
      }
      if (Pattern* first = reached_by_.emplace(cell, &pattern).first->second; first != &pattern) {
        first->sources.push_back(shared_);
        pattern.sources.push_back(shared_);
      }
      for (Cell* source : cell->sources) {
        if (seen.insert(source).second) pending.push_back(source);
      }
    }
    for (Pattern& part : pattern.parts) trace(part);
  }

 private:
  const Outside& outside_;
  Cell* shared_;
  std::unordered_map<Cell*, Pattern*> reached_by_;
};

}  // namespace

/// Runs a loop's body again and again, until what it leaves in the heap is covered by what it started from.
class ControlFlow::LoopBuilder {
 public:
  explicit LoopBuilder(FunctionRef<Scalar(Dim)> body) : body_(body) {}

  /// The first run has a known iteration, since it only has to show what changes.
  void run(bool is_first) {
    const Trial trial;
    BlockScope scope;
    block_ = scope.block();
    const Value iteration = scope.add_input({DType::kInt64});
    const Value was_going = scope.add_input({DType::kBool});
    fill_cells([&](const ValueType& type) { return scope.add_input(type); });
    const Scalar goes_on = body_(is_first ? 0 : to_dim(iteration, {.min = 0}));
    block_->outputs = {goes_on.is(1) ? was_going : goes_on.as(DType::kBool)};
    for (Cell* cell : trial.changed()) {
      // What an earlier run made is older than the trial too, but nothing refers to it any more.
      if (outside_.has(cell->born) && cells_.insert(cell).second) carried_.push_back({cell});
    }
    for (Carried& carried : carried_) carried.final = snapshot(carried.cell->item, outside_);
  }

  /// Returns whether the body must be run again.
  bool generalise() {
    SourceTracer tracer(outside_, shared_);
    for (Carried& carried : carried_) {
      if (!carried.initial) carried.general = carried.initial.emplace(snapshot(carried.cell->item, outside_));
      if (carried.general.kind != Item::Kind::kUnset) tracer.trace(carried.final);
    }
    bool is_changed = carried_.size() > std::exchange(known_count_, carried_.size());
    for (Carried& carried : carried_) is_changed |= widen(carried.general, carried.final);
    return is_changed;
  }

  void emit(MaybeValue count, Value condition) {
    Values initial;
    for (const Carried& carried : carried_) {
      flatten_into(initial, carried.general, *carried.initial, outside_);
      const BlockScope scope(block_);
      flatten_into(block_->outputs, carried.general, carried.final, outside_);
    }
    const Values results = emit_loop(count, condition, initial, block_);
    auto next = results.begin();
    fill_cells([&](const ValueType& /*type*/) { return *next++; });
  }

  /// In place of `emit`, in a block that will be thrown away.
  void leave_stand_ins() {
    fill_cells([](const ValueType& type) { return Builder::current().emit_custom("", "StandIn", {}, {}, {type})[0]; });
  }

  const Block& block() const { return *block_; }

  void poison() {
    for (const Carried& carried : carried_) heap().assign(*carried.cell, Item::failed());
  }

 private:
  /// A cell that the body changes.
  struct Carried {
    Cell* cell = nullptr;
    std::optional<Pattern> initial = {};
    Pattern general = {};  // What it may hold at the head of the loop.
    Pattern final = {};    // What the last run of the body left in it.
  };

  void fill_cells(FunctionRef<Value(const ValueType&)> make) {
    for (const Carried& carried : carried_) heap().assign(*carried.cell, instantiate(carried.general, make));
  }

  FunctionRef<Scalar(Dim)> body_;
  Cell* shared_ = heap().new_cell({});
  Outside outside_ = Outside::here();
  Block* block_ = nullptr;
  std::vector<Carried> carried_;
  std::unordered_set<Cell*> cells_;
  size_t known_count_ = 0;
};

// A sketch is a first run in which inner loops get only a first run too, or the work would double with each level of
// nesting. It sees too few of their outcomes, so it may fail where a full run would not.
bool ControlFlow::try_sketch(LoopBuilder& loop) {
  const Checkpoint checkpoint(uses_);
  const Temporarily<bool> scope(is_sketching_, true);
  const bool is_sound = [&] {
    try {
      loop.run(true);
      loop.generalise();
      return !checkpoint.has_new_errors();
    } catch (const Error& error) {
      if (error.code().fault == Fault::kBadInput) throw;
      return false;
    } catch (const Raised&) {
      return false;
    } catch (const Poisoned&) {
      return false;
    }
  }();
  checkpoint.restore();
  return is_sound;
}

void ControlFlow::repeat_while(std::optional<Dim> count, const Scalar& condition, FunctionRef<Scalar(Dim)> body) {
  if (decided(condition).is(0)) return;
  LoopBuilder sketch(body);
  const bool is_sketched = try_sketch(sketch);
  if (is_sketching_) {
    if (is_sketched) sketch.leave_stand_ins();
    return;
  }
  LoopBuilder builder = is_sketched ? std::move(sketch) : LoopBuilder(body);
  const Checkpoint checkpoint(uses_);
  for (bool is_first = !is_sketched;; is_first = false) {
    try {
      builder.run(is_first);
    } catch (const Raised&) {
      // The model only works for inputs that skip the loop.
      const Condition has_count = count ? Condition::at_least(*count, 1) : Condition();
      check_is_skipped(builder.block(), has_count && Condition::of(condition.as(DType::kBool)));
      if (condition.is_known() && (!count || known_lt(0, *count))) throw;
      return checkpoint.restore();
    }
    const bool is_settled = !builder.generalise() && !is_first;
    if (is_settled) break;
    // After an error the changed cells hold poison, which would hide that error from another run.
    if (checkpoint.has_new_errors()) return builder.poison();
    checkpoint.restore();
  }
  builder.emit(count ? to_value(*count) : Value(), condition.as(DType::kBool));
}

}  // namespace pt2onnx::interpret
