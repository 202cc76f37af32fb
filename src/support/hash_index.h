#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace pt2onnx::inline support {

/// Small items by a 64-bit hash, in one array. In a large graph the standard tables spend their time on cache misses.
template <typename Item>
class HashIndex {
 public:
  /// The earliest item under the hash that passes the test.
  template <typename Test>
  std::optional<Item> find(uint64_t hash, Test test) const {
    for (size_t at = start(hash); slots_[at].key != 0; at = next(at)) {
      if (slots_[at].key == key_of(hash) && test(slots_[at].item)) return slots_[at].item;
    }
    return std::nullopt;
  }

  void add(uint64_t hash, Item item) {
    if (2 * ++count_ > slots_.size()) grow();
    place({key_of(hash), item});
  }

  void clear() {
    std::fill(slots_.begin(), slots_.end(), Slot());
    count_ = 0;
  }

 private:
  struct Slot {
    uint64_t key = 0;  // Of an empty one.
    Item item = {};
  };

  static uint64_t key_of(uint64_t hash) { return hash | 1; }
  size_t start(uint64_t hash) const { return (key_of(hash) * 0x9e3779b97f4a7c15 >> 32) & (slots_.size() - 1); }
  size_t next(size_t at) const { return (at + 1) & (slots_.size() - 1); }

  void place(const Slot& slot) {
    size_t at = start(slot.key);
    while (slots_[at].key != 0) at = next(at);
    slots_[at] = slot;
  }

  void grow() {
    std::vector<Slot> old(slots_.size() * 2);
    old.swap(slots_);
    // From an empty slot on, so that items under one hash keep their order.
    const auto gap = std::find_if(old.begin(), old.end(), [](const Slot& slot) { return slot.key == 0; });
    std::rotate(old.begin(), gap, old.end());
    for (const Slot& slot : old) {
      if (slot.key != 0) place(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t count_ = 0;
};

}  // namespace pt2onnx::inline support
