#include "support/hash_index.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace pt2onnx {
namespace {

TEST(HashIndex, FindsTheEarliestThatPassesWhileItGrows) {
  std::mt19937_64 random(1);
  HashIndex<int> index;
  std::map<std::pair<uint64_t, int>, int> earliest;  // By hash and parity.
  for (int item = 0; item < 5000; ++item) {
    const uint64_t added = random() % 700 * 2, sought = random() % 700 * 2;
    index.add(added, item);
    earliest.try_emplace({added, item % 2}, item);
    const auto expected = earliest.find({sought, 1});
    ASSERT_EQ(index.find(sought, [](int known) { return known % 2 == 1; }).value_or(-1),
              expected == earliest.end() ? -1 : expected->second);
  }
  index.clear();
  EXPECT_FALSE(index.find(earliest.begin()->first.first, [](int /*known*/) { return true; }));
}

}  // namespace
}  // namespace pt2onnx
