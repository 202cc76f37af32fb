#include "interpret/builtins/builtins.h"
#include "interpret/builtins/numbers.h"
#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

const Tensor& self(const Arguments& a) { return a[0].tensor(); }

/// All of them, or the one that the second argument selects.
Item sizes_or_one(const Shape& sizes, const Arguments& a) {
  if (!a.has(1)) return list_of_sizes(sizes);
  require(!sizes.empty(), "a tensor of rank 0 has no axes");
  return a.number(1).is_known() ? sizes[wrap_axis(a.dim(1).value(), std::ssize(sizes))]
                                : subscript(list_of_sizes(sizes), a[1]);
}

const Shape& strides_of(const Tensor& tensor) {
  if (!tensor.view->strides) refuse("the model asks for a tensor's layout in memory, which is not known here");
  return *tensor.view->strides;
}

Item is_in_format(const Arguments& a) {
  const std::optional<Ints> order = format_order(a.integer(1, 0), self(a).rank());
  if (!order) return true;
  const Shape& shape = self(a).shape();
  const Shape& strides = strides_of(self(a));
  if (is_dense_in(shape, strides, *order)) return true;
  // It may still be so at some sizes: the stride of an axis of size 1 does not count.
  const Shape dense = dense_strides(shape, *order);
  Scalar fits = true;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    fits = both(fits, either(are_equal(shape[axis], Dim(1)), are_equal(strides[axis], dense[axis])));
  }
  return either(fits, are_equal(product(shape), Dim(0)));
}

DType dtype_of(const Tensor& tensor) {
  if (!tensor.quantization) return tensor.dtype();
  if (tensor.dtype() == DType::kUInt8) return DType::kQUInt8;
  return tensor.dtype() == DType::kInt8 ? DType::kQInt8 : DType::kQInt32;
}

Item to_list(Value x) {
  heap().spend();
  if (x.rank() == 0) return Scalar::item(x);
  if (x.rank() == 1 && !x.size(0).is_static()) {
    return new_sequence_list(
        op::SplitToSequence(cast(x, Scalar::item(zeros({}, x.dtype())).exact_dtype()), {}, {.keepdims = 0}), true, {});
  }
  Items items;
  for (int64_t i = 0; i < x.size(0).value(); ++i) items.push_back(to_list(select(x, 0, i)));
  return new_list(std::move(items));
}

Item set_view(const Arguments& a) {
  if (a.size() != 2) refuse("set_ is only supported with a tensor as its one argument");
  rebind(a[0].tensor(), a[1].tensor().view);
  return a[0];
}

}  // namespace

BuiltinTable tensor_builtins() {
  using A = const Arguments&;
  BuiltinTable table;
  table.add({"size", "sym_size", "shape"}, [](A a) { return sizes_or_one(self(a).shape(), a); });
  table.add({"stride", "sym_stride"}, [](A a) { return sizes_or_one(strides_of(self(a)), a); });
  table.add({"storage_offset", "sym_storage_offset"}, [](A a) -> Item { return storage_offset(self(a).view); });
  table.add({"is_contiguous", "sym_is_contiguous"}, is_in_format);
  table.add({"dim"}, [](A a) -> Item { return self(a).rank(); });
  table.add({"numel", "sym_numel"}, [](A a) -> Item { return product(self(a).shape()); });
  table.add({"len"}, [](A a) { return subscript(list_of_sizes(self(a).shape()), 0); });
  table.add({"is_same_size"}, [](A a) -> Item {
    return are_equal(list_of_sizes(self(a).shape()), list_of_sizes(a[1].tensor().shape()));
  });

  table.add({"dtype"}, [](A a) -> Item { return c10_number(dtype_of(self(a))); });
  table.add({"result_type"}, [](A a) -> Item {
    return c10_number(lower::result_type({operand_of(a[0]), operand_of(a[1])}));
  });
  table.add({"element_size", "itemsize"}, [](A a) -> Item { return byte_width(self(a).dtype()); });
  table.add({"nbytes"}, [](A a) -> Item { return product(self(a).shape()) * byte_width(self(a).dtype()); });
  table.add({"is_floating_point"}, [](A a) -> Item { return is_floating(self(a).dtype()); });
  table.add({"is_complex"}, [](A a) -> Item { return is_complex(self(a).dtype()); });
  table.add({"is_signed"},
            [](A a) -> Item { return !is_unsigned(self(a).dtype()) && self(a).dtype() != DType::kBool; });
  table.add({"is_quantized"}, [](A a) -> Item { return self(a).quantization.has_value(); });
  table.add({"is_nested"}, [](A a) -> Item { return static_cast<bool>(self(a).attended); });

  // The model is taken to run on the CPU, without gradients.
  table.add({"device"}, [](A) { return Item::string("cpu"); });
  table.add({"get_device"}, [](A) -> Item { return -1; });
  table.add({"layout"}, [](A) -> Item { return 0; });
  table.add({"is_cpu", "is_leaf"}, [](A) -> Item { return true; });
  table.add({"is_cuda", "is_ipu", "is_maia", "is_meta", "is_mkldnn", "is_mps", "is_mtia", "is_pinned", "is_sparse",
             "is_sparse_csr", "is_vulkan", "is_xla", "is_xpu", "requires_grad"},
            [](A) -> Item { return false; });
  table.add({"requires_grad_"}, [](A a) { return a[0]; });
  table.add({"set_", "set_data"}, set_view);

  table.add({"int", "Int", "IntImplicit"}, [](A a) -> Item { return a.dim(0); });
  table.add({"float", "Float", "FloatImplicit"}, [](A a) -> Item { return as_float(a.number(0)); });
  table.add({"ScalarImplicit", "ComplexImplicit"}, [](A a) -> Item { return a.number(0); });
  table.add({"tolist"}, [](A a) { return to_list(read(self(a)).value()); });
  return table;
}

}  // namespace pt2onnx::interpret
