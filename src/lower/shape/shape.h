#pragma once

// The operators that make, move and index elements without computing on them.

namespace pt2onnx::lower {

class Registry;

void register_shape(Registry& r);

void register_reshapes(Registry& r);
void register_permutations(Registry& r);
void register_slices(Registry& r);
void register_copies(Registry& r);
void register_reinterpretation(Registry& r);
void register_joins(Registry& r);
void register_splits(Registry& r);
void register_repeats(Registry& r);
void register_diagonals(Registry& r);
void register_padding(Registry& r);
void register_factories(Registry& r);
void register_ranges(Registry& r);
void register_gathers(Registry& r);
void register_scatters(Registry& r);
void register_segments(Registry& r);
void register_advanced_indexing(Registry& r);

}  // namespace pt2onnx::lower
