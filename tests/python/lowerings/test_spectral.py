import torch
from torch import fft

from harness import c64, case, f32, f64, i64, table

CLOSE = {"rtol": 1e-3, "atol": 1e-4}


def spectrogram(x, **options):
    return torch.stft(x, 16, return_complex=True, **options)


def waveform(x, **options):
    return torch.istft(x, 12, window=torch.hamming_window(options.get("win_length", 12)), **options)


test_complex = table(
    case("parts", lambda z: (z.real, z.imag, z.conj() * z, z.angle(), z.abs()), c64("n", 3)),
    case("construction", lambda a, b: (torch.complex(a, b[0]), torch.polar(a, b), a.angle()), f32("n", 3), f32("n", 3)),
)

test_fourier = table(
    case(
        "one_axis",
        lambda x: (fft.fft(x), fft.ifft(x, 4, 0), fft.rfft(x, 9, norm="ortho"), fft.ihfft(x, norm="forward")),
        f32("n", "m"),
        leaves_exported_sizes=True,
        opsets=(11, 17, 20),
        **CLOSE,
    ),
    case("to_real", lambda z: (fft.irfft(z), fft.irfft(z, 7, 0), fft.hfft(z, 5, norm="ortho")), c64(3, "m"), **CLOSE),
    case(
        "several_axes",
        lambda x: (fft.fftn(x), fft.irfft2(fft.rfft2(x), (3, 5)), fft.hfftn(x, dim=(2, 0)), fft.ihfft2(x, (-1, 3))),
        f32(3, "n", 6),
        **CLOSE,
    ),
    case("integers", fft.rfft, i64(6), **CLOSE),
    case("decomposed", lambda x: fft.ifft(fft.irfft(fft.rfft(x), 5)), f32("n", 6), routes=("decomposed",), **CLOSE),
    case(
        "shifts_and_frequencies",
        lambda x: (fft.fftshift(x), fft.ifftshift(x, 0), x * fft.fftfreq(5, 0.1), fft.rfftfreq(5)),
        f32("n", 5),
    ),
)

test_short_time_fourier = table(
    case(
        "forward",
        lambda x: (
            spectrogram(x, window=torch.hann_window(16), normalized=True),
            spectrogram(x[0], hop_length=3, win_length=9, window=torch.ones(9), center=False, onesided=False),
        ),
        f32(2, "n"),
        sizes={"n": (40, 57)},
        opsets=(11, 20),
        **CLOSE,
    ),
    case("complex_signal", lambda z: spectrogram(z, window=torch.hann_window(16)), c64(40), **CLOSE),
    case(
        "inverse",
        lambda z: (waveform(z, hop_length=5), waveform(z[0], win_length=9, length=11, normalized=True)),
        c64(2, 7, "n"),
        **CLOSE,
    ),
    case("inverse_past_the_end", lambda z: waveform(z, center=False, length=40), c64(7, 4), **CLOSE),
)

WINDOWS = (torch.hann_window, torch.hamming_window, torch.blackman_window, torch.bartlett_window, torch.kaiser_window)

test_windows = table(
    case(
        "symmetric_periodic_and_single",
        lambda x: [x * w for make in WINDOWS for w in (make(6), make(6, False, dtype=x.dtype), make(1, False))],
        f64(6),
        rtol=1e-5,
        atol=1e-6,
    ),
)
