#include "quantize/rounding.h"

#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <future>
#include <thread>

#include "support/contained.h"
#include "tensor/convert.h"
#include "tensor/layout.h"
#include "tensor/recipe.h"
#include "tensor/views.h"

namespace pt2onnx {
namespace {

// Compilers do not vectorise sums and extrema of floats by themselves. This width gives the same bits on any machine.
constexpr int64_t kLanes = 4;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float)), aligned(alignof(float)), may_alias));

/// A tile stays in the second cache, and the tiles of all threads within a few dozen MiB.
constexpr int64_t kTileElements = 64 << 10;
constexpr int64_t kMostThreads = 32;
/// Adding and subtracting this rounds to the nearest even integer.
constexpr float kRounder = 0x1.8p23F;

int64_t pieces(int64_t count, int64_t length) { return (count + length - 1) / length; }

float sum_of(Floats x) { return (x[0] + x[1]) + (x[2] + x[3]); }

/// Replaces a block by its integers, and returns the scale with which they come nearest to it.
float round_block(float* block, int64_t length, const WeightGrid& grid) {
  Floats* const begin = reinterpret_cast<Floats*>(block);
  Floats* const end = begin + length / kLanes;
  Floats lows = {}, highs = {};
  for (const Floats* x = begin; x != end; ++x) {
    lows = lows < *x ? lows : *x;
    highs = highs > *x ? highs : *x;
  }
  const float low = std::min(std::min(lows[0], lows[1]), std::min(lows[2], lows[3]));
  const float high = std::max(std::max(highs[0], highs[1]), std::max(highs[2], highs[3]));
  const auto least = static_cast<float>(grid.least), greatest = static_cast<float>(grid.greatest);
  // An extreme may lie a little beyond the last integer, and still rounds to it.
  const float step = grid.has_signed_scales ? (high > -low ? high : low) / least
                                            : std::max(high / (greatest + 0.4F), low / (least - 0.4F));
  const float inverse = std::abs(step) < FLT_MIN ? 0 : 1 / step;
  const Floats floor = Floats{} + least, ceiling = Floats{} + greatest;
  Floats products = {}, squares = {};
  for (Floats* x = begin; x != end; ++x) {
    const Floats steps = *x * inverse;
    Floats integers = (steps + kRounder) - kRounder;
    integers = integers > floor ? integers : floor;
    integers = integers < ceiling ? integers : ceiling;
    products += steps * integers;  // A NaN or an infinity makes this NaN.
    squares += integers * integers;
    *x = integers;
  }
  const float square = sum_of(squares);
  return square == 0 ? 1 + sum_of(products) : step * (sum_of(products) / square);
}

void for_each_in_parallel(int64_t count, FunctionRef<void(int64_t)> work) {
  constexpr int64_t kLeastPerThread = 4;
  static const int64_t cores = std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, kMostThreads);
  std::atomic<int64_t> next = 0;
  const auto take_turns = [&] {
    contained([&] {
      for (int64_t i = next++; i < count; i = next++) work(i);
    });
  };
  std::vector<std::future<void>> helpers;
  for (int64_t i = 1; i < std::min(cores, count / kLeastPerThread); ++i) helpers.push_back(std::async(take_turns));
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

struct RoundingJob {
  Constant source;
  WeightGrid grid;
  std::string name;

  int64_t height() const { return source.sizes()[0]; }
  int64_t length() const { return source.sizes()[1]; }
  int64_t block() const { return grid.block > 0 ? grid.block : pieces(length(), kLanes) * kLanes; }

  /// These blocks of these rows, padded with zeros.
  void load_tile(int64_t row, int64_t rows, int64_t first_block, int64_t blocks, float* tile) const {
    const int64_t stride = blocks * block();
    const int64_t count = std::min(stride, length() - first_block * block());
    const Constant part = sliced(sliced(source, 0, row, rows), 1, first_block * block(), count);
    Residency residency;
    Scratch scratch;
    const std::byte* elements = scratch.fetch(*part.recipe(), 0, part.numel(), residency);
    const int64_t row_bytes = count * part.recipe()->width;
    for (int64_t i = 0; i < rows; ++i) {
      if (part.dtype() == DType::kFloat32) {
        std::memcpy(tile + i * stride, elements + i * row_bytes, row_bytes);
      } else {
        load(part.dtype(), elements + i * row_bytes, count, tile + i * stride);
      }
      std::fill(tile + i * stride + count, tile + (i + 1) * stride, 0.0F);
    }
  }
};

/// The integers (int8) or the scales (float32), by rows or by columns. Each rounds again, so that neither is held.
struct RoundedRecipe final : Recipe {
  RoundedRecipe(RoundingJob given, DType part, int64_t row_length, bool is_transposed)
      : Recipe(part, is_transposed ? Ints{row_length, given.height()} : Ints{given.height(), row_length},
               {given.source}),
        job(std::move(given)),
        by_columns(is_transposed) {}

  struct Box {
    int64_t row, rows, column, columns;
  };

  void read(int64_t first, int64_t count, std::byte* out, Residency& /*residency*/) const override {
    const int64_t line = sizes[1];
    for (int64_t at = first; at < first + count;) {
      const int64_t left = first + count - at;
      const int64_t along = std::min(line - at % line, left);
      const int64_t lines = along == line ? left / line : 1;
      std::byte* const room = out + (at - first) * width;
      if (by_columns) {
        read_box({at % line, along, at / line, lines}, room, {1, along});
      } else {
        read_box({at / line, lines, at % line, along}, room, {along, 1});
      }
      at += lines * along;
    }
  }

  void read_box(const Box& box, std::byte* out, const Ints& strides) const {
    const int64_t per_block = dtype == DType::kInt8 ? job.block() : 1;
    const int64_t first_block = box.column / per_block;
    const int64_t blocks = pieces(box.column + box.columns, per_block) - first_block;
    const int64_t tile_rows = std::max<int64_t>(1, kTileElements / (blocks * job.block()));
    for_each_in_parallel(pieces(box.rows, tile_rows), [&](int64_t index) {
      const int64_t row = index * tile_rows, rows = std::min(tile_rows, box.rows - row);
      Scratch scratch;
      std::byte* const tile = scratch.reserve(rows * blocks * per_block * width);
      round_tile(box.row + row, rows, first_block, blocks, tile);
      copy_box(tile, {{rows, box.columns}, {blocks * per_block, 1}, box.column % per_block},
               out + row * strides[0] * width, strides, width);
    });
  }

  void round_tile(int64_t row, int64_t rows, int64_t first_block, int64_t blocks, std::byte* out) const {
    const int64_t block = job.block(), count = rows * blocks * block;
    const auto memory = std::make_unique_for_overwrite<float[]>(count);
    float* const numbers = memory.get();
    job.load_tile(row, rows, first_block, blocks, numbers);
    for (int64_t i = 0; i < rows * blocks; ++i) {
      const float scale = round_block(numbers + i * block, block, job.grid);
      if (!std::isfinite(scale)) {
        throw Error(kCannotQuantize, "the weight `{}` has a NaN or an infinity, which no integer stands for", job.name);
      }
      if (dtype == DType::kFloat32) std::memcpy(out + i * sizeof scale, &scale, sizeof scale);
    }
    if (dtype == DType::kInt8) narrow(numbers, count, reinterpret_cast<int8_t*>(out));
  }

  static void narrow(const float* __restrict integers, int64_t count, int8_t* __restrict out) {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<int8_t>(integers[i]);
  }

  RoundingJob job;
  bool by_columns;
};

}  // namespace

QuantizedMatrix round_to_nearest(const Constant& rows, const WeightGrid& grid, const std::string& name) {
  const RoundingJob job{rows, grid, name};
  const auto part = [&](DType dtype, bool by_columns) {
    const int64_t length = dtype == DType::kInt8 ? job.length() : pieces(job.length(), job.block());
    return Constant(std::make_shared<RoundedRecipe>(job, dtype, length, by_columns));
  };
  return {grid, part(DType::kInt8, false), part(DType::kInt8, true), part(DType::kFloat32, false),
          part(DType::kFloat32, true)};
}

QuantizedMatrix given_matrix(const WeightGrid& grid, const Constant& rows, const Constant& scales) {
  return {grid, rows, transposed(rows, {1, 0}), scales, transposed(scales, {1, 0})};
}

}  // namespace pt2onnx
