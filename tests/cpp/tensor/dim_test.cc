#include "tensor/dim.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "tensor/dim_expr.h"

namespace pt2onnx {
namespace {

class DimTest : public testing::Test {
 protected:
  SymbolTable table;
  Dim n = table.symbol("n", {.min = 0}, 1);
  Dim m = table.symbol("m", {.min = 1}, 2);
  Dim u = table.symbol("u", {}, 3);
};

TEST_F(DimTest, EqualPolynomialsAreIdentical) {
  EXPECT_EQ((n + 1) * (m - 2), m * n - 2 * n + m - 2);
  EXPECT_EQ(n + m - n - m, 0);
  EXPECT_EQ(to_string(3 - 2 * n * m + n), "-2*n*m + n + 3");
}

TEST_F(DimTest, ExactDivisionsCancel) {
  EXPECT_EQ(floor_div(12 * n * m, 4 * n), 3 * m);
  EXPECT_EQ(floor_div((n + 1) * (m + 2), n + 1), m + 2);
  EXPECT_EQ(mod(4 * n + 6, 2), 0);
}

TEST_F(DimTest, NestedDivisionsCollapse) {
  const auto halved = [](Dim size) { return floor_div(size - 1, 2) + 1; };
  EXPECT_EQ(to_string(halved(halved(halved(n)))), "(n + 7)//8");
}

TEST_F(DimTest, ComparisonsLookInsideAtoms) {
  EXPECT_TRUE(known_le(min(n, 512), n));
  EXPECT_TRUE(known_le(floor_div(n, 2) * 2, n));
  EXPECT_FALSE(known_le(INT64_MAX, floor_div(n + 1, 2) * 2));
  EXPECT_TRUE(known_lt(mod(u, m), m));
  EXPECT_FALSE(known_lt(0, n));
  EXPECT_FALSE(known_ne(n, m));
}

TEST_F(DimTest, BroadcastingTwiceChangesNothing) {
  EXPECT_EQ(broadcast(broadcast(n, m), n), broadcast(m, n));
  EXPECT_EQ(broadcast(n, 5), 5);
  EXPECT_THROW(broadcast(Dim(2), Dim(3)), Error);
}

TEST_F(DimTest, AnExpressionThatGrowsWithoutBoundIsGivenUp) {
  Dim power = n + m + u + 1;
  for (int i = 0; i < 40; ++i) power = power * power;
  EXPECT_TRUE(power.is_unknown());
}

using Assignment = std::array<int64_t, 3>;

int64_t evaluate(Dim dim, const Assignment& values);

int64_t evaluate(const DimAtom& atom, const Assignment& values) {
  if (atom.kind == DimAtom::Kind::kSymbol) return values.at(atom.hash - 1);
  const Dim a = evaluate(atom.left, values);
  const Dim b = evaluate(atom.right, values);
  if (atom.kind == DimAtom::Kind::kFloorDiv) return floor_div(a, b).value();
  if (atom.kind == DimAtom::Kind::kMod) return mod(a, b).value();
  return (atom.kind == DimAtom::Kind::kMin ? min(a, b) : max(a, b)).value();
}

int64_t evaluate(Dim dim, const Assignment& values) {
  if (dim.is_static()) return dim.value();
  int64_t total = dim.expr()->constant;
  for (const DimTerm& term : dim.expr()->terms) {
    int64_t part = term.coefficient;
    for (const DimAtom* factor : term.factors) part *= evaluate(*factor, values);
    total += part;
  }
  return total;
}

Dim apply(uint32_t operation, Dim a, Dim b) {
  const std::array<Dim (*)(Dim, Dim), 8> operations{operator+, operator-, operator*, min,
                                                    max,       floor_div, mod,       ceil_div};
  return operations.at(operation)(a, b);
}

TEST_F(DimTest, RandomExpressionsKeepTheirValuesAndBounds) {
  std::mt19937 random(7);
  const auto between = [&](int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low)); };
  for (int trial = 0; trial < 3000; ++trial) {
    const Assignment values{between(0, 9), between(1, 9), between(-9, 9)};
    Shape pool{n, m, u, between(-4, 5), between(2, 7), between(2, 7)};
    for (int step = 0; step < 6; ++step) {
      const Dim a = pool[random() % pool.size()];
      const Dim b = pool[random() % pool.size()];
      const int64_t x = evaluate(a, values);
      const int64_t y = evaluate(b, values);
      ASSERT_TRUE(x <= y || !known_le(a, b)) << to_string(Shape{a, b});
      const uint32_t operation = random() % (y == 0 ? 5 : 8);
      const Dim result = apply(operation, a, b);
      const int64_t expected = apply(operation, x, y).value();
      if (result.is_unknown() || std::abs(expected) > 1000) break;
      ASSERT_EQ(evaluate(result, values), expected) << operation << to_string(Shape{a, b, result});
      ASSERT_TRUE(result.range().min <= expected && expected <= result.range().max) << to_string(result);
      pool.push_back(result);
    }
  }
}

}  // namespace
}  // namespace pt2onnx
