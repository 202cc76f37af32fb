#include "optimize/optimize.h"

#include "optimize/conditions.h"
#include "optimize/constant_chains.h"
#include "optimize/like_sides.h"
#include "optimize/patterns.h"
#include "optimize/slices.h"
#include "optimize/weights.h"

namespace pt2onnx::optimize {
namespace {

void add_legal_everywhere(Patterns& patterns) {
  add_identities(patterns);
  add_chains(patterns);
  add_repeating_gathers(patterns);
  add_reshapes(patterns);
  add_permutations(patterns);
  add_layer_folding(patterns);
}

}  // namespace

void optimize(const Profile& profile) {
  restore_tied_weights();
  fold_constant_chains();
  Patterns patterns;
  // A product must see the reshape after it before that merges with the next.
  add_matrix_products(patterns);
  add_legal_everywhere(patterns);
  add_broadcasts(patterns);
  add_conditions(patterns);
  add_gathers(patterns);
  add_slices(patterns);
  add_padding(patterns);
  add_preprocessing(patterns);
  add_arithmetic(patterns);
  const Capabilities target(profile);
  add_activations(patterns, target);
  add_normalizations(patterns, target);
  add_attention(patterns, target);
  patterns.apply();
  simplify_branches();
  merge_like_sides();
  split_instead_of_slicing();
}

void tidy() {
  Patterns patterns;
  add_legal_everywhere(patterns);
  patterns.apply();
  share_equal_weights();
}

}  // namespace pt2onnx::optimize
