#pragma once

// Python's numbers, known or not. Integers are sizes, so their arithmetic folds; floats compute in float64.

#include "interpret/values/item.h"

namespace pt2onnx::interpret {

Scalar negation(const Scalar& truth);
Scalar both(const Scalar& a, const Scalar& b);
Scalar either(const Scalar& a, const Scalar& b);
Scalar compare_equal(const Scalar& a, const Scalar& b);
Scalar compare_less(const Scalar& a, const Scalar& b);
Scalar sum_of(const Scalar& a, const Scalar& b);
Scalar least_of(const Scalar& a, const Scalar& b);
Scalar greatest_of(const Scalar& a, const Scalar& b);
Scalar as_float(const Scalar& number);
/// Python's `a == b` for any two items.
Scalar are_equal(const Item& a, const Item& b);

}  // namespace pt2onnx::interpret
