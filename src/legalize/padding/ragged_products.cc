// A mixture of experts multiplies runs of rows, whose lengths the data decides, each by its own matrix. Without such
// sizes, every matrix sees all the rows, and each row keeps the result of its run.

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "legalize/legalize.h"

namespace pt2onnx::legalize {
namespace {

/// The Slice of rows that a product with a weight reads.
const Node* run_behind(Value product) {
  const Node& layer = product.node();
  const bool is_plain =
      layer.op == Op::kMatMul || (layer.op == Op::kGemm && layer.get_int("transA") == 0 && !layer.input(2));
  const Node* run =
      is_plain && product.rank() == 2 && layer.input(1).rank() == 2 ? producer(layer.input(0), Op::kSlice) : nullptr;
  const bool takes_rows = run && run->input(3) && known_ints(run->input(3)) == Ints{0} &&
                          (!run->input(4) || known_ints(run->input(4)) == Ints{1});
  return takes_rows && run->input(1).contents() != nullptr && known_le(0, run->input(1).contents()->front()) ? run
                                                                                                             : nullptr;
}

Value dense_product(const Node& pad) {
  const Node* joined = producer(pad.input(0), Op::kConcat);
  if (!joined || joined->get_int("axis") != 0 || pad.get_string("mode") != "constant" || pad.output().rank() != 2)
    return {};
  const Shape* pads = pad.input(1).contents();
  const Shape& shape = pad.output().shape();
  if (pads == nullptr || without(*pads, 2) != Shape(3, 0) || !is_static(shape) || is_static(*pads)) return {};
  for (const Value part : joined->inputs) {
    const Node* run = run_behind(part);
    if (!run || !is_static(run->input(0).shape())) return {};
  }
  const Value row = arange_along(shape[0], 0, 2);
  Value result = pad.input(2) ? pad.input(2) : Scalar(0).as(pad.output().dtype());
  Dim first = 0;
  for (const Value part : joined->inputs) {
    const Node& run = *run_behind(part);
    const Value all = Builder::current().emit_like(part.node(), {run.input(0), part.node().input(1)}).front();
    const Value sources = flatten(row) + (run.input(1).contents()->front() - first);
    const Value own = op::Gather(all, minimum(maximum(sources, 0), all.size(0) - 1));
    result = where((row >= first) & (row < first + part.size(0)), own, result);
    first = first + part.size(0);
  }
  return result;
}

}  // namespace

void even_out_ragged_products() {
  rewrite([](const Node& node) {
    const Value dense = node.op == Op::kPad ? dense_product(node) : Value();
    return dense ? Replacement{dense} : Replacement{};
  });
}

}  // namespace pt2onnx::legalize
