#include "compile/passes.h"

#include "graph/checks/placement.h"
#include "graph/microsoft.h"
#include "legalize/caffe2.h"
#include "optimize/fusion/fusion.h"
#include "optimize/optimize.h"
#include "optimize/peaks.h"
#include "program/deferred_location.h"

namespace pt2onnx {

std::vector<Pass> passes_for(const CompileOptions& options) {
  using O = const CompileOptions&;
  const Contract only_reals{.has_no_complex = true, .gone = {Op::kViewAsReal, Op::kViewAsComplex}};
  const bool fuses = options.optimize && options.target.domains.contains(kMicrosoftDomain);
  const bool has_host_sizes = options.target.quirks.contains(Quirk::kSizesOnTheHost);
  const bool pads = options.target.shapes != ShapeSupport::kAny || has_host_sizes;
  return {
      {"remove-complex", [](O) { legalize::remove_complex(); }, true, only_reals},
      {"caffe2-int8", [](O) { legalize::use_caffe2_int8(); }, options.target.domains.contains(kCaffe2Domain)},
      {"optimize", [](O o) { optimize::optimize(o.target); }, options.optimize},
      {"pack-projections", [](O) { optimize::pack_projections(); }, fuses},
      {"peaks", [](O) { optimize::add_peaks_output(); }, options.measures_peaks},
      {"narrow-floats", [](O o) { narrow_floats(*o.precision); }, options.precision.has_value()},
      {kQuantizePass, [](O o) { quantize_model(*o.quantize, o.target, o.calibration); }, options.quantize.has_value()},
      {"pack-weights", [](O o) { quantize::pack_given_weights(o.target); }},
      {"fuse", [](O o) { optimize::fuse_for_microsoft(o.target); }, fuses},
      {"special-values", [](O o) { legalize::keep_special_values(o.target); }},
      {"ragged-products", [](O) { legalize::even_out_ragged_products(); }, pads},
      {"flatten-branches", [](O o) { legalize::flatten_searching_branches(o.target); }, pads},
      {"pad-data-sizes", [](O o) { legalize::pad_data_sizes(o.target.shapes == ShapeSupport::kAny); }, pads},
      {"narrow-float64", [](O o) { legalize::narrow_float64(o.target); },
       options.target.absent_dtypes.contains(DType::kFloat64)},
      {"place-checks", [](O) { place_checks(); }},
      {"refuse-checks", [](O o) { legalize::refuse_checks(o.target); }, !options.target.enforces_checks},
      {"legalize", [](O o) { legalize::legalize(o.target); }, true, {.gone = {Op::kSizes}}},
      {"tidy", [](O) { optimize::tidy(); }, options.optimize},
      {"fence-data-sizes", [](O) { legalize::fence_data_sizes(); }, has_host_sizes},
      // Tidying keeps to operators that every opset has, but the user or the target may be without some of those.
      {"legalize-again", [](O o) { legalize::legalize(o.target); },
       options.optimize && (options.target.is_chosen || !options.target.avoid.empty())},
      {"limits", [](O o) { legalize::hold_to_limits(o.target); }, options.target.is_chosen},
      {"name-checks",
       [](O) { name_checks([](const Location& at) { return resolved_location(at); }); },
       true,
       {.gone = {Op::kHidden}}},
      {"respell", [](O o) { legalize::respell(o.target); }},
  };
}

CompileOptions probe_options(CompileOptions options) {
  Profile runnable = default_profile();
  runnable.opset = options.target.opset;
  runnable.domains = options.target.domains;
  options.target = std::move(runnable);
  return options;
}

}  // namespace pt2onnx
