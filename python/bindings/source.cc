#include "source.h"

#include "read/pt2/exported_program.h"
#include "read/saved_data.h"
#include "recording.h"
#include "tensor/computed_storage.h"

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

SavedTensor LiveStorages::view(const LiveTensor& tensor) {
  std::shared_ptr<const Storage>& storage = storages_[{tensor.address, tensor.storage_bytes}];
  if (!storage && nb::isinstance<Constant>(tensor.owner)) {
    storage = std::make_shared<ComputedStorage>(nb::cast<Constant>(tensor.owner));
  } else if (!storage) {
    storage = std::make_shared<BorrowedStorage>(reinterpret_cast<const void*>(tensor.address), tensor.storage_bytes,
                                                tensor.owner);
  }
  const std::optional<DType> dtype = dtype_named(tensor.dtype);
  if (!dtype) refuse("`{}` has the unsupported dtype {}", tensor.name, tensor.dtype);
  return {storage, *dtype, tensor.sizes, tensor.strides, tensor.offset, tensor.name};
}

Source::Source(std::string graph, const std::vector<LiveTensor>& weights, std::map<std::string, std::string> axis_names,
               bool allows_sizes_below_2)
    : graph_(std::move(graph)), axis_names_(std::move(axis_names)), allows_sizes_below_2_(allows_sizes_below_2) {
  try {
    LiveStorages storages;
    for (const LiveTensor& weight : weights) weights_.push_back(storages.view(weight));
  } catch (const Error& error) {
    failure_ = error;
  }
}

std::unique_ptr<Source> Source::recorded(nb::handle recording) {
  auto source = std::make_unique<Source>("");
  try {
    source->program_ = recorded_program(recording);
  } catch (const Error& error) {
    source->failure_ = error;
  }
  return source;
}

const Program& Source::program() {
  if (failure_) throw Error(*failure_);
  if (program_) return *program_;
  if (graph_.empty()) {
    if (!file_) file_.emplace(path_).verify_weights();
    return file_->program();
  }
  program_ = read::read_exported_program(BorrowedStorage(graph_.data(), graph_.size()), [&] {
    read::Weights weights;
    for (const SavedTensor& weight : weights_) weights.emplace(weight.name, read::make_data(read::tensor_data(weight)));
    return weights;
  });
  program_->exported->axis_names = axis_names_;
  program_->exported->allows_sizes_below_2 = allows_sizes_below_2_;
  return *program_;
}

}  // namespace pt2onnx::python
