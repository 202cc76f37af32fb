#include "lower/spectral/spectral.h"

namespace pt2onnx::lower {

void register_spectral(Registry& r) {
  register_complex(r);
  register_fourier(r);
  register_short_time_fourier(r);
  register_windows(r);
}

}  // namespace pt2onnx::lower
