#pragma once

// Computing with constants of real dtypes, in the lanes of convert.h.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tensor/constant.h"
#include "tensor/convert.h"
#include "tensor/recipe.h"
#include "tensor/views.h"

namespace pt2onnx::inline tensor {

/// How many elements are converted and computed at a time: few enough to stay in the first cache.
inline constexpr int64_t kChunk = 1024;

/// Applies `Function` to the operands' elements, whenever the result is read.
template <typename Lane, size_t kArity, typename Function>
struct ElementwiseRecipe final : Recipe {
  ElementwiseRecipe(DType element_dtype, Ints shape, std::vector<Constant> broadcast, Function applied)
      : Recipe(element_dtype, std::move(shape), broadcast), operands(std::move(broadcast)), function(applied) {}

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override {
    std::array<Scratch, kArity> scratch;
    std::array<const std::byte*, kArity> elements;
    for (size_t k = 0; k < kArity; ++k) {
      // Only the last may be borrowed: fetching another could release its pages before they are read.
      const Recipe& operand = *operands[k].recipe();
      if (k + 1 == kArity) {
        elements[k] = scratch[k].fetch(operand, first, count, residency);
        continue;
      }
      std::byte* room = k == 0 && operand.width == width ? out : scratch[k].reserve(count * operand.width);
      operand.read(first, count, room, residency);
      elements[k] = room;
    }
    Lane lanes[kArity][kChunk];
    for (int64_t done = 0; done < count; done += kChunk) {
      const int64_t length = std::min(kChunk, count - done);
      for (size_t k = 0; k < kArity; ++k) {
        load(operands[k].dtype(), elements[k] + done * operands[k].recipe()->width, length, lanes[k]);
      }
      apply(lanes, length, std::make_index_sequence<kArity>());
      store(dtype, lanes[0], length, out + done * width);
    }
  }

  template <size_t... kOperand>
  void apply(Lane (&lanes)[kArity][kChunk], int64_t length, std::index_sequence<kOperand...> /*operands*/) const {
    for (int64_t i = 0; i < length; ++i) lanes[0][i] = static_cast<Lane>(function(lanes[kOperand][i]...));
  }

  std::vector<Constant> operands;
  Function function;
};

/// `function` of the operands, each broadcast to `sizes`, computed in `Lane` and converted to `dtype`. It is lazy.
template <typename Lane, typename Function, typename... Operands>
Constant elementwise(DType dtype, const Ints& sizes, Function function, const Operands&... operands) {
  return Constant(std::make_shared<ElementwiseRecipe<Lane, sizeof...(Operands), Function>>(
      dtype, sizes, std::vector<Constant>{expanded(operands, sizes)...}, function));
}

/// Streams the elements to `visit`, in row-major order.
template <typename Lane, typename Visit>
void for_each_element(const Constant& tensor, const Visit& visit) {
  const int64_t width = byte_width(tensor.dtype());
  tensor.stream([&](std::span<const std::byte> block) {
    const int64_t count = std::ssize(block) / width;
    Lane lane[kChunk];
    for (int64_t done = 0; done < count; done += kChunk) {
      const int64_t length = std::min(kChunk, count - done);
      load(tensor.dtype(), block.data() + done * width, length, lane);
      for (int64_t i = 0; i < length; ++i) visit(lane[i]);
    }
  });
}

template <typename Lane, typename Predicate>
bool all_elements(const Constant& tensor, const Predicate& holds) {
  bool all = true;
  for_each_element<Lane>(tensor, [&](Lane element) { all &= holds(element); });
  return all;
}

template <typename Lane>
std::vector<Lane> to_lane(const Constant& tensor) {
  std::vector<Lane> elements;
  elements.reserve(tensor.numel());
  for_each_element<Lane>(tensor, [&](Lane element) { elements.push_back(element); });
  return elements;
}

template <typename Lane>
Constant from_lane(DType dtype, Ints sizes, const std::vector<Lane>& elements) {
  std::vector<std::byte> bytes(elements.size() * byte_width(dtype));
  store(dtype, elements.data(), std::ssize(elements), bytes.data());
  return Constant::from_bytes(dtype, std::move(sizes), std::move(bytes));
}

/// ONNX's Cast, lazily. It takes complex dtypes too: a real number gets no imaginary part, and a complex one loses it.
Constant converted(const Constant& source, DType dtype);

}  // namespace pt2onnx::inline tensor
