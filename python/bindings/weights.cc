// Weights that stay in a checkpoint's files, and what loading does to them.

#include <nanobind/stl/filesystem.h>

#include "bindings.h"
#include "compile/report.h"
#include "read/archive.h"
#include "source.h"
#include "support/mapped_file.h"
#include "tensor/arithmetic.h"
#include "tensor/identity.h"

namespace pt2onnx::python {
namespace {

DType weight_dtype(const std::string& name) {
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  throw Error(kBadFile, "a weight has the unsupported dtype {}", name);
}

/// In PyTorch's memory, which it keeps alive.
Constant borrowed_weight(const LiveTensor& tensor) {
  const SavedTensor saved = LiveStorages().view(tensor);
  return Constant::view(saved.storage, saved.dtype, saved.sizes, saved.strides, saved.offset);
}

class WeightFile {
 public:
  explicit WeightFile(const std::filesystem::path& path) : storage_(read::map_whole_file(path.string())) {}

  /// The elements need not be aligned.
  Constant weight(int64_t first_byte, const std::string& dtype, const Ints& sizes) const {
    const Constant stored(std::make_shared<StoredRecipe>(weight_dtype(dtype), sizes, storage_, first_byte));
    if (first_byte < 0 || stored.byte_size() > storage_->size() - first_byte) {
      throw Error(kBadFile, "a weight reaches outside its file");
    }
    return stored;
  }

  std::string require_unchanged() const {
    return to_json(reporting([&](Report&) { storage_->file()->require_unchanged(); }));
  }

 private:
  std::shared_ptr<const Storage> storage_;
};

}  // namespace

void bind_weights(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Constant>(module, "Weight")
      .def("converted", [](const Constant& self, const std::string& to) { return converted(self, weight_dtype(to)); })
      .def("strided",
           [](const Constant& self, Ints sizes, Ints strides, int64_t offset) {
             return strided(self, {std::move(sizes), std::move(strides), offset});
           })
      .def_prop_ro("sizes", &Constant::sizes)
      .def_static("borrowed", borrowed_weight)
      .def_static("concatenated", concatenated)
      .def("has_same_bits", same_bits, Unlocked())
      .def(
          "read_into",
          [](const Constant& self, uintptr_t address) {
            self.read(0, self.numel(), reinterpret_cast<std::byte*>(address));
          },
          Unlocked());
  nb::class_<WeightFile>(module, "WeightFile")
      .def(nb::init<std::filesystem::path>())
      .def("weight", &WeightFile::weight)
      .def("require_unchanged", &WeightFile::require_unchanged);
}

}  // namespace pt2onnx::python
