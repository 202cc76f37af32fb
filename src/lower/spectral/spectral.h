#pragma once

// Complex numbers, Fourier transforms and windows.

namespace pt2onnx::lower {

class Registry;

void register_spectral(Registry& r);

void register_complex(Registry& r);
void register_fourier(Registry& r);
void register_short_time_fourier(Registry& r);
void register_windows(Registry& r);

}  // namespace pt2onnx::lower
