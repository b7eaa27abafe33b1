"""Fourier transforms, and the complex numbers between them."""

import numpy as np
import tensorflow as tf
from reference import case, floats, with_gradients

signal = tf.signal


def parts(*numbers):
    return [part(z) for z in numbers for part in (tf.math.real, tf.math.imag)]


def complex_transforms(x, y):
    names = "fft ifft fft2d ifft2d fft3d ifft3d"
    return parts(*(getattr(signal, name)(tf.complex(x, y)) for name in names.split()))


def real_transforms(x):
    spectra = [
        signal.rfft(x),
        signal.rfft(x, [5]),
        signal.rfft(x, [16]),
        signal.rfft2d(x),
        signal.rfft3d(x),
    ]
    z = spectra[0] * (1 + 2j)
    inverses = [signal.irfft(z), signal.irfft(z, [5]), signal.irfft(z, [20]), signal.irfft2d(z)]
    return parts(*spectra), inverses, signal.irfft3d(z)


def spectrogram(x):
    spectra = signal.stft(x, 24, 8)
    mel = tf.abs(spectra) @ signal.linear_to_mel_weight_matrix(6, 17)
    cleaned = spectra * tf.cast(tf.sigmoid(tf.abs(spectra)), spectra.dtype)
    return (
        signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1)),
        signal.inverse_stft(cleaned, 24, 8, window_fn=signal.inverse_stft_window_fn(8)),
    )


def cosines(x):
    return [
        f(x, kind, norm=norm)
        for f in (signal.dct, signal.idct)
        for kind, norm in [(1, None), (2, "ortho"), (3, None), (4, None)]
    ]


def arithmetic(x, y):
    z = tf.complex(x, y)
    w = tf.math.conj(z[:, ::-1]) + tf.constant([1 + 2j, 3, -1j, 0.5], z.dtype)
    moved = tf.pad(tf.concat([z, -w], 1), [[0, 1], [2, 0]])
    wide = tf.cast(z, tf.complex128)
    return (
        parts(z * w, z - w, z / w, tf.exp(z), tf.square(z), tf.math.divide_no_nan(w, z * 0)),
        parts(moved, tf.reshape(z, [-1, 2]), tf.reduce_sum(z, 1), tf.where(x > 0, z, w), wide),
        parts(tf.matmul(z, w, adjoint_a=True), tf.linalg.adjoint(z), signal.fftshift(z, 1)),
        tf.abs(z * 1e30),
        tf.math.angle(z),
        tf.cast(z, tf.float32),
    )


def through_control_flow(x, n):
    z = tf.cond(n > 1, lambda: signal.rfft(x), lambda: tf.cast(x[:, :3], tf.complex64))
    return parts(tf.while_loop(lambda i, _: i < n, lambda i, w: (i + 1, w * z), (0, z))[1])


CASES = {
    "complex_transforms": case(complex_transforms, floats(2, 3, 4, 5), floats(2, 3, 4, 5)),
    "real_transforms": case(
        real_transforms, floats(2, 3, 4, 6), also=[(floats(1, 2, 3, 7),)], atol=1e-4
    ),
    "spectrogram": case(spectrogram, floats(2, 100), also=[(floats(1, 57),)], empty=False),
    "spectrogram_gradients": case(
        with_gradients(spectrogram), floats(2, 64), also=[(floats(1, 57),)], empty=False, atol=1e-4
    ),
    "planes_gradients": case(
        with_gradients(lambda x: signal.irfft2d(signal.rfft2d(x) * 2j)),
        floats(2, 4, 6),
        empty=False,
        atol=1e-4,
    ),
    "cosines": case(cosines, floats(3, 8, dtype=np.float64)),
    "arithmetic": case(arithmetic, floats(3, 4), floats(3, 4)),
    "control_flow": case(
        through_control_flow, floats(2, 4), np.int32(2), also=[(floats(3, 4), np.int32(1))]
    ),
}
