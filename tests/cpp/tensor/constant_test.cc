#include "tensor/constant.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "tensor/arithmetic.h"
#include "tensor/identity.h"
#include "tensor/views.h"

namespace pt2onnx {
namespace {

/// Holds the int32 numbers 0, 1, ... at an odd address, and counts what is released.
class CountingStorage : public Storage {
 public:
  explicit CountingStorage(int32_t count) : bytes_(1 + size_t{4} * count) {
    for (int32_t i = 0; i < count; ++i) std::memcpy(&bytes_[1 + size_t{4} * i], &i, 4);
  }
  int64_t size() const override { return std::ssize(bytes_) - 1; }
  std::span<const std::byte> bytes() const override { return std::span(bytes_).subspan(1); }
  void release(std::span<const std::byte> part) const override { released += std::ssize(part); }

  mutable int64_t released = 0;

 private:
  std::vector<std::byte> bytes_;
};

Constant counting(const Ints& sizes) {
  const auto storage = std::make_shared<CountingStorage>(element_count(sizes));
  return Constant::view(storage, DType::kInt32, sizes, row_major_strides(sizes), 0);
}

std::vector<double> rounded(DType dtype, const std::vector<double>& numbers) {
  return Constant::from_doubles(dtype, {std::ssize(numbers)}, numbers).doubles();
}

TEST(Constant, AViewOutsideItsStorageIsABadFile) {
  const auto storage = std::make_shared<CountingStorage>(6);
  const auto view = [&](const Ints& sizes, const Ints& strides, int64_t offset) {
    return Constant::view(storage, DType::kInt32, sizes, strides, offset);
  };
  EXPECT_EQ(view({2, 2}, {1, 3}, 1).ints(), (Ints{1, 4, 2, 5}));
  EXPECT_EQ(view({0, 9}, {9, 1}, 99).numel(), 0);
  EXPECT_THROW(view({2, 2}, {1, 3}, 2), Error);
  EXPECT_THROW(view({2}, {-1}, 0), Error);
  EXPECT_THROW(view({3}, {INT64_MAX}, 0), Error);
  EXPECT_THROW(view({-1}, {1}, 0), Error);
  EXPECT_THROW(view({INT64_MAX, 4}, {0, 0}, 0), Error);
}

TEST(Constant, NarrowFloatsRoundToEven) {
  using Numbers = std::vector<double>;
  EXPECT_EQ(rounded(DType::kFloat16, {2049, 2051, 65519, 65520, 0x1p-25, 0x3p-25, -0x1p-14}),
            (Numbers{2048, 2052, 65504, INFINITY, 0, 0x1p-23, -0x1p-14}));
  EXPECT_EQ(rounded(DType::kBFloat16, {257, 259, -INFINITY}), (Numbers{256, 260, -INFINITY}));
  EXPECT_EQ(rounded(DType::kFloat8E4M3FN, {17, 19, 1000, 0x1p-9}), (Numbers{16, 20, 448, 0x1p-9}));
  EXPECT_EQ(rounded(DType::kFloat8E4M3FNUZ, {1000, -0x1p-10}), (Numbers{240, -0x1p-10}));
  EXPECT_EQ(rounded(DType::kFloat8E5M2, {9, 11, 1e9}), (Numbers{8, 12, 57344}));
}

TEST(Constant, EveryFiniteNarrowFloatSurvivesWidening) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ,
                            DType::kFloat8E5M2, DType::kFloat8E5M2FNUZ, DType::kFloat8E8M0}) {
    const DType bits = byte_width(dtype) == 2 ? DType::kUInt16 : DType::kUInt8;
    const int64_t count = int64_t{1} << (8 * byte_width(dtype));
    const Constant wide =
        converted(reinterpreted(Constant::from_ints(bits, {count}, iota(0, count)), dtype, {count}), DType::kFloat32);
    const std::vector<double> numbers = wide.doubles();
    const Ints back = reinterpreted(converted(wide, dtype), bits, {count}).ints();
    for (int64_t code = 0; code < count; ++code) {
      if (!std::isfinite(numbers[code])) continue;
      ASSERT_EQ(back[code], code) << to_string(dtype);
    }
    EXPECT_TRUE(std::isnan(rounded(dtype, {NAN})[0]));
  }
}

TEST(Constant, ComplexNumbersArePairs) {
  const Constant z = Constant::from_doubles(DType::kComplex64, {2}, {1, 2, 0, 4});
  EXPECT_EQ(converted(sliced(z, 0, 1, 2, -1), DType::kComplex128).doubles(), (std::vector<double>{0, 4, 1, 2}));
  EXPECT_EQ(converted(z, DType::kBool).ints(), (Ints{1, 1}));
  EXPECT_EQ(converted(converted(z, DType::kFloat32), DType::kComplex64).doubles(), (std::vector<double>{1, 0, 0, 0}));
}

/// A tensor beside its elements, which each step works out the slow way.
struct Checked {
  Constant tensor;
  Ints elements;

  void pick(const Constant& next, const Layout& places) {
    Ints picked;
    places.for_each([&](int64_t place) { picked.push_back(elements[place]); });
    *this = {next, picked};
  }
};

void take_random_step(Checked& checked, std::mt19937& random) {
  const Constant x = checked.tensor;
  Layout places = Layout::row_major(x.sizes());
  const int64_t a = static_cast<int64_t>(random() % 3);
  const int64_t b = (a + 1) % 3;
  Ints order{0, 1, 2};
  std::swap(order[a], order[b]);
  switch (random() % 5) {
    case 0:
      std::swap(places.sizes[a], places.sizes[b]);
      std::swap(places.strides[a], places.strides[b]);
      return checked.pick(transposed(x, order), places);
    case 1:
      places.offset = (places.sizes[a] - 1) * places.strides[a];
      places.sizes[a] = (places.sizes[a] + 1) / 2;
      places.strides[a] *= -2;
      return checked.pick(sliced(x, a, x.sizes()[a] - 1, places.sizes[a], -2), places);
    case 2:
      std::swap(places.sizes[a], places.sizes[b]);
      checked.tensor = reshaped(x, places.sizes);
      return;
    case 3:
      places.sizes.insert(places.sizes.begin() + a, 2);
      places.strides.insert(places.strides.begin() + a, 0);
      return checked.pick(concatenated({x, gathered(x, a, iota(0, x.sizes()[a]))}, a), places);
    default:
      checked.tensor = converted(x, x.dtype() == DType::kInt32 ? DType::kFloat64 : DType::kInt32);
  }
}

TEST(Constant, AnyPartOfAnyChainOfViewsReadsRight) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    Checked checked{counting({3, 34, 36}), iota(0, int64_t{3} * 34 * 36)};
    for (int step = 0; step < 5; ++step) take_random_step(checked, random);
    const Constant tensor = converted(checked.tensor, DType::kInt64);
    ASSERT_EQ(tensor.ints(), checked.elements) << seed;
    const auto first = static_cast<int64_t>(random() % tensor.numel());
    Ints part(1 + random() % (tensor.numel() - first));
    tensor.read(first, std::ssize(part), reinterpret_cast<std::byte*>(part.data()));
    ASSERT_TRUE(std::equal(part.begin(), part.end(), checked.elements.begin() + first)) << seed;
  }
}

TEST(Constant, ALargeTransposeStreamsInBlocksAndReleasesItsSource) {
  constexpr int32_t kRows = 1100;
  constexpr int32_t kColumns = 1000;
  const auto storage = std::make_shared<CountingStorage>(kRows * kColumns);
  const Constant matrix = Constant::view(storage, DType::kInt32, {kColumns, kRows}, {1, kColumns}, 0);
  int32_t seen = 0;
  int64_t wrong = 0;
  matrix.stream([&](std::span<const std::byte> block) {
    EXPECT_LE(block.size(), 2U << 20);
    for (size_t i = 0; i < block.size(); i += 4, ++seen) {
      const int32_t expected = seen % kRows * kColumns + seen / kRows;
      wrong += std::memcmp(&block[i], &expected, 4) != 0 ? 1 : 0;
    }
  });
  EXPECT_EQ(seen, kRows * kColumns);
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(storage->released, storage->size());
}

TEST(Constant, ATransposedViewKnowsItsSource) {
  const Constant source = counting({2, 3, 4});
  const std::optional<Transposition> found = as_transposition(transposed(source, {1, 2, 0}));
  ASSERT_TRUE(found);
  EXPECT_EQ(found->permutation, (Ints{1, 2, 0}));
  EXPECT_TRUE(same_bits(found->source, source));
  EXPECT_FALSE(as_transposition(sliced(source, 2, 0, 2)));
}

}  // namespace
}  // namespace pt2onnx
