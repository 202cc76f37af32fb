#include "source.h"

#include "read/pt2/exported_program.h"
#include "read/saved_data.h"

namespace pt2onnx::python {
namespace {

class BorrowedStorage final : public Storage {
 public:
  BorrowedStorage(const void* address, size_t size, nb::object owner = {})
      : bytes_(static_cast<const std::byte*>(address), size), owner_(std::move(owner)) {}
  ~BorrowedStorage() override {
    if (!owner_.is_valid()) return;
    const nb::gil_scoped_acquire lock;
    owner_.reset();
  }

  int64_t size() const override { return std::ssize(bytes_); }
  std::span<const std::byte> bytes() const override { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
  nb::object owner_;
};

}  // namespace

Source::Source(std::string graph, const std::vector<LiveTensor>& weights, std::map<std::string, std::string> axis_names)
    : graph_(std::move(graph)), axis_names_(std::move(axis_names)) {
  std::map<std::pair<uintptr_t, int64_t>, std::shared_ptr<const Storage>> storages;
  for (const LiveTensor& weight : weights) {
    std::shared_ptr<const Storage>& storage = storages[{weight.address, weight.storage_bytes}];
    if (!storage) {
      storage = std::make_shared<BorrowedStorage>(reinterpret_cast<const void*>(weight.address), weight.storage_bytes,
                                                  weight.owner);
    }
    const std::optional<DType> dtype = dtype_named(weight.dtype);
    if (!dtype) throw nb::value_error(("`" + weight.name + "` has the unsupported dtype " + weight.dtype).c_str());
    weights_.push_back({storage, *dtype, weight.sizes, weight.strides, weight.offset, weight.name});
  }
}

const Program& Source::program() {
  if (graph_.empty()) {
    if (!file_) file_.emplace(path_).verify_weights();
    return file_->program();
  }
  if (program_) return *program_;
  program_ = read_exported_program(BorrowedStorage(graph_.data(), graph_.size()), [&] {
    Weights weights;
    for (const SavedTensor& weight : weights_) weights.emplace(weight.name, make_data(tensor_data(weight)));
    return weights;
  });
  program_->exported->axis_names = axis_names_;
  return *program_;
}

}  // namespace pt2onnx::python
