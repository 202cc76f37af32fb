#include "tensor/arithmetic.h"

namespace pt2onnx::inline tensor {
namespace {

Ints with_last_axis(Ints sizes, int64_t size) {
  sizes.push_back(size);
  return sizes;
}

Constant converted_reals(const Constant& source, DType dtype) {
  return with_lane(source.dtype(), [&]<typename Lane>(Lane /*lane*/) {
    return elementwise<Lane>(
        dtype, source.sizes(), [](Lane x) { return x; }, source);
  });
}

Constant from_complex(const Constant& source, DType dtype) {
  const Ints& sizes = source.sizes();
  const Constant pairs = reinterpreted(source, component_dtype(source.dtype()), with_last_axis(sizes, 2));
  if (is_complex(dtype)) return reinterpreted(converted_reals(pairs, component_dtype(dtype)), dtype, sizes);
  const auto part = [&](int64_t index) { return reshaped(sliced(pairs, std::ssize(sizes), index, 1), sizes); };
  if (dtype != DType::kBool) return converted_reals(part(0), dtype);
  return elementwise<double>(
      dtype, sizes, [](double re, double im) { return re != 0 || im != 0; }, part(0), part(1));
}

Constant to_complex(const Constant& source, DType dtype) {
  const Ints column = with_last_axis(source.sizes(), 1);
  const Constant real = reshaped(converted_reals(source, component_dtype(dtype)), column);
  const Constant imaginary = expanded(Constant::from_ints(real.dtype(), {}, {0}), column);
  return reinterpreted(concatenated({real, imaginary}, std::ssize(source.sizes())), dtype, source.sizes());
}

}  // namespace

Constant converted(const Constant& source, DType dtype) {
  if (source.dtype() == dtype) return source;
  if (is_complex(source.dtype())) return from_complex(source, dtype);
  return is_complex(dtype) ? to_complex(source, dtype) : converted_reals(source, dtype);
}

}  // namespace pt2onnx::inline tensor
