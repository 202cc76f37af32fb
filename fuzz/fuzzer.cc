#include "fuzzer.h"

namespace pt2onnx {
namespace {

class BorrowedBytes final : public Storage {
 public:
  explicit BorrowedBytes(std::string_view bytes) : bytes_(bytes) {}

  int64_t size() const override { return std::ssize(bytes_); }
  std::span<const std::byte> bytes() const override { return std::as_bytes(std::span(bytes_)); }

 private:
  std::string_view bytes_;
};

}  // namespace

std::shared_ptr<const Storage> storage_of(std::string_view bytes) { return std::make_shared<BorrowedBytes>(bytes); }

}  // namespace pt2onnx

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    pt2onnx::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const pt2onnx::Error& error) {
    if (error.code().fault == pt2onnx::Fault::kInternal) throw;
  }
  return 0;
}
