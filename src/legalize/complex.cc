#include "legalize/legalize.h"
namespace pt2onnx {
void remove_complex() {}
}  // namespace pt2onnx
