#include "quantize/rounding.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <mutex>
#include <thread>

#include "quantize/block_rounding.h"
#include "support/contained.h"
#include "tensor/convert.h"
#include "tensor/layout.h"
#include "tensor/recipe.h"
#include "tensor/views.h"

namespace pt2onnx::quantize {
namespace {

/// A tile stays in the second cache, and the tiles of all threads within a few dozen MiB.
constexpr int64_t kTileElements = 64 << 10;
constexpr int64_t kMostThreads = 32;
constexpr int64_t kSquare = 64;
/// For the scales that wait to be read, in the whole process.
constexpr int64_t kMostKeptScales = 8 << 20;

int64_t pieces(int64_t count, int64_t length) { return (count + length - 1) / length; }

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

struct Tile {
  int64_t row, rows, first_block, blocks;
};

/// A matrix's scales, from when its integers are read until they are read themselves. That saves rounding it twice.
class KeptScales {
 public:
  KeptScales(int64_t height, int64_t blocks) : height_(height), blocks_(blocks) {}
  ~KeptScales() { drop(); }
  KeptScales(const KeptScales&) = delete;
  KeptScales& operator=(const KeptScales&) = delete;

  void make_room() {
    const std::lock_guard lock(mutex_);
    if (!scales_.empty()) return;
    if ((total() += height_ * blocks_) <= kMostKeptScales) return scales_.assign(height_ * blocks_, NAN);
    total() -= height_ * blocks_;
  }

  void drop() {
    const std::lock_guard lock(mutex_);
    total() -= std::ssize(scales_);
    scales_ = std::vector<float>();
  }

  void put(const Tile& tile, const float* scales) {
    const std::lock_guard lock(mutex_);
    for (int64_t i = 0; i < tile.rows && !scales_.empty(); ++i) {
      std::copy_n(scales + i * tile.blocks, tile.blocks, at(tile, i));
    }
  }

  bool get(const Tile& tile, float* scales) {
    const std::lock_guard lock(mutex_);
    if (scales_.empty()) return false;
    for (int64_t i = 0; i < tile.rows; ++i) std::copy_n(at(tile, i), tile.blocks, scales + i * tile.blocks);
    return std::none_of(scales, scales + tile.rows * tile.blocks, [](float scale) { return std::isnan(scale); });
  }

 private:
  static std::atomic<int64_t>& total() {
    static std::atomic<int64_t> count = 0;
    return count;
  }

  float* at(const Tile& tile, int64_t row) { return scales_.data() + (tile.row + row) * blocks_ + tile.first_block; }

  int64_t height_, blocks_;
  std::mutex mutex_;
  std::vector<float> scales_;  // NaN where it is not known.
};

struct RoundingJob {
  Constant source;
  WeightGrid grid;
  std::string name;
  std::shared_ptr<KeptScales> kept = std::make_shared<KeptScales>(height(), pieces(length(), block()));

  int64_t height() const { return source.sizes()[0]; }
  int64_t length() const { return source.sizes()[1]; }
  int64_t block() const { return grid.block > 0 ? grid.block : pieces(length(), kRoundedAtOnce) * kRoundedAtOnce; }

  /// A last block that is short is filled up with zeros.
  void round(const Tile& tile, int8_t* integers, float* scales) const {
    const int64_t stride = tile.blocks * block(), count = std::min(stride, length() - tile.first_block * block());
    const Constant part = sliced(sliced(source, 0, tile.row, tile.rows), 1, tile.first_block * block(), count);
    Residency residency;
    Scratch fetched, widened;
    const std::byte* numbers = fetched.fetch(*part.recipe(), 0, part.numel(), residency);
    if (part.dtype() != DType::kFloat32 || count != stride) {
      std::byte* const room = widened.reserve(tile.rows * stride * int64_t{sizeof(float)});
      for (int64_t i = 0; i < tile.rows; ++i) {
        float* const row = reinterpret_cast<float*>(room) + i * stride;
        load(part.dtype(), numbers + i * count * part.recipe()->width, count, row);
        std::fill(row + count, row + stride, 0.0F);
      }
      numbers = room;
    }
    round_blocks(numbers, tile.rows * tile.blocks, block(), grid, integers, scales);
    if (!std::all_of(scales, scales + tile.rows * tile.blocks, [](float scale) { return std::isfinite(scale); })) {
      throw Error(kCannotQuantize, "the weight `{}` has a NaN or an infinity, which no integer stands for", name);
    }
  }
};

/// The integers (int8) or the scales (float32), by rows or by columns.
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
    if (dtype == DType::kInt8 && count >= kTileElements) job.kept->make_room();  // Not for a mere sample.
    const int64_t line = sizes[1];
    for (int64_t at = first; at < first + count;) {
      const int64_t left = first + count - at;
      const int64_t along = std::min(line - at % line, left);
      const int64_t lines = along == line ? left / line : 1;
      std::byte* const room = out + (at - first) * width;
      if (by_columns) {
        read_box({at % line, along, at / line, lines}, room, along);
      } else {
        read_box({at / line, lines, at % line, along}, room, along);
      }
      at += lines * along;
    }
    if (dtype != DType::kInt8 && first + count == numel) job.kept->drop();
  }

  void read_box(const Box& box, std::byte* out, int64_t line) const {
    const int64_t per_block = dtype == DType::kInt8 ? job.block() : 1;
    const int64_t first_block = box.column / per_block;
    const int64_t blocks = pieces(box.column + box.columns, per_block) - first_block;
    const int64_t fitting = kTileElements / (blocks * job.block());
    // Whole squares transpose fastest.
    const bool is_squared = by_columns && 8 * fitting >= kSquare;
    const int64_t tile_rows =
        is_squared ? std::max(kSquare, fitting / kSquare * kSquare) : std::max<int64_t>(1, fitting);
    for_each_in_parallel(pieces(box.rows, tile_rows), [&](int64_t index) {
      const int64_t row = index * tile_rows, rows = std::min(tile_rows, box.rows - row);
      const Tile tile{box.row + row, rows, first_block, blocks};
      const auto integers = std::make_unique_for_overwrite<int8_t[]>(rows * blocks * job.block());
      const auto scales = std::make_unique_for_overwrite<float[]>(rows * blocks);
      if (dtype == DType::kInt8 || !job.kept->get(tile, scales.get())) job.round(tile, integers.get(), scales.get());
      if (dtype == DType::kInt8) job.kept->put(tile, scales.get());
      const void* const found = dtype == DType::kInt8 ? static_cast<void*>(integers.get()) : scales.get();
      Layout part{{rows, box.columns}, {blocks * per_block, 1}, box.column % per_block};
      if (by_columns) part = {{box.columns, rows}, {1, blocks * per_block}, part.offset};
      std::byte* const room = out + row * (by_columns ? 1 : line) * width;
      copy_box(static_cast<const std::byte*>(found), part, room, {line, 1}, width);
    });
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

}  // namespace pt2onnx::quantize
