"""The ops of `tf.strings`, and those that decode numbers."""

import numpy as np
import tensorflow as tf
from reference import EDGES, RANDOM, case, integers, texts

raw = tf.raw_ops
strings = tf.strings
LINES = texts(
    " The cat,, sat\t on it. ", "", "a,b;c", " ", "naïve café ☕😀", "one", "x\0y,", "a b"
)
BROKEN = texts(
    b"a\xe2\x82b\xff\xc0\x80\xed\xa0\x80\xf0\x9f\x98\x01\x7f\xef\xbf\xbd", b"\x80\xe2", b"\x82\xac"
)
CASED = texts("ÀİΣ ΑΣ. ΣΑ Σ ẞ", "àßŉ ﬁ ǆ ᾳ ΐ", "Plain Text 1", "")


def noise(*lengths):
    return texts(*(RANDOM.bytes(length) for length in lengths))


def mappings(x):
    cased = [f(x, encoding) for f in (strings.lower, strings.upper) for encoding in ("", "utf-8")]
    return *cased, strings.strip(x), strings.length(x), strings.length(x, "UTF8_CHAR")


def base64(x):
    encoded = [tf.io.encode_base64(x, pad) for pad in (False, True)]
    return encoded + [tf.io.decode_base64(each) for each in encoded]


def hashes(x):
    return (
        strings.to_hash_bucket_fast(x, 2**63 - 1),
        strings.to_hash_bucket_fast(x, 7),
        strings.to_hash_bucket_strong(x, 2**62 + 3, [5, -(2**60)]),
    )


def patterns(x):
    rewrites = [("[,.;]", ""), (r"(\w)(\w)?", r"\2\\\1\0"), ("a*", "-"), ("^", ">"), ("", "|")]
    return (
        [strings.regex_replace(x, *pair, every) for pair in rewrites for every in (True, False)],
        raw.RegexReplace(input=x, pattern=r"\s+", rewrite="_"),
        strings.regex_full_match(x, r"\w*"),
        raw.RegexFullMatch(input=x, pattern=".*é.*"),
    )


def splits(x):
    return (
        [
            raw.StringSplitV2(input=x, sep=sep, maxsplit=most)
            for sep in ("", ",", " c")
            for most in (-1, 0, 1, 2)
        ],
        [
            raw.StringSplit(input=x, delimiter=cuts, skip_empty=skips)
            for cuts in ("", " ", ",; ")
            for skips in (True, False)
        ],
        strings.unicode_split(x, "UTF-8"),
    )


def joins(x):
    return (
        strings.join([x, "-", x], "/"),
        [
            strings.reduce_join(x, axes, keep, "+")
            for axes in (0, -1, [0, 1], [1, 0])
            for keep in (False, True)
        ],
        strings.reduce_join(x),
        strings.unsorted_segment_join(x, tf.range(tf.shape(x)[0]) * 2 % 4, 4, ","),
    )


def ngrams(x):
    words = strings.split(x)
    return (
        strings.ngrams(words, 2),
        strings.ngrams(words, [1, 3], "_", preserve_short_sequences=True),
        strings.ngrams(words, [3, 2], pad_values=("<", ">")),
        strings.ngrams(words, 5, pad_values="#", padding_width=1, preserve_short_sequences=True),
    )


def substrings(x, position, length):
    return [strings.substr(x, position, length, unit=unit) for unit in ("BYTE", "UTF8_CHAR")]


def letters(x):
    return (
        strings.unicode_decode(x, "UTF-8", replacement_char=63),
        [
            strings.unicode_decode_with_offsets(
                x, "utf8", errors, replace_control_characters=controls
            )
            for errors in ("replace", "ignore")
            for controls in (False, True)
        ],
    )


def encodings(x):
    return [strings.unicode_encode(x, "UTF-8", errors) for errors in ("replace", "ignore")]


def number_texts(x, n):
    widths = [{"width": 9, "fill": fill} for fill in ("", "0", "-", "+", " ")]
    forms = [{}, {"precision": 2}, {"scientific": True}, {"shortest": True}, *widths]
    return (
        [strings.as_string(y, **form) for form in forms for y in (x, tf.cast(x, tf.float64))],
        [strings.as_string(n, **form) for form in widths],
        strings.as_string(n > 0),
        strings.as_string(strings.as_string(n), width=4),
    )


def summaries(x):
    reals = tf.cast(x, tf.float32) * 0.3
    shown = [
        x,
        reals,
        tf.cast(x, tf.float64) * 0.7,
        x > 0,
        strings.as_string(x) + "\n\"'é\1",
        tf.size(x),
    ]
    return [
        strings.format("{} and {}!", (y, x[:, :1]), summarize=n) for y in shown for n in (3, 1, -1)
    ]


def raw_numbers(x):
    return [
        tf.io.decode_raw(x, dtype, little, length)
        for dtype in (tf.uint8, tf.int16, tf.int32, tf.int64)
        for little in (True, False)
        for length in (None, 8, 24)
    ]


def parsed_numbers(reals, wholes):
    return (
        [strings.to_number(reals, dtype) for dtype in (tf.float32, tf.float64)],
        [strings.to_number(wholes, dtype) for dtype in (tf.int32, tf.int64)],
    )


WORDS = texts("héllo", "wörld☕", "abc")
CODE_POINTS = np.int32([[97, 0xE9, 0x2615, 0x1F600, 0], [0xD800, 0x110000, -1, 0xFFFF, 0x7FF]])
CASES = {
    "mappings": case(mappings, np.delete(LINES, 6), also=[(CASED,)]),
    "base64": case(base64, noise(*range(9), 300)),
    "hashes": case(hashes, noise(*range(200), 1000)),
    "patterns": case(patterns, LINES),
    "splits": case(splits, LINES),
    "joins": case(joins, LINES.reshape(4, 2), also=[(LINES.reshape(1, 8),)]),
    "ngrams": case(ngrams, LINES, also=[(texts("", " "),)]),
    "substrings": case(
        substrings,
        WORDS,
        np.int32([1, -2, 3]),
        np.int32([3, 9, 1]),
        also=[(WORDS, np.int32([0, 2, -3]), np.int32([0, -1, 2]))],
    ),
    "substrings_alike": case(substrings, WORDS, np.int64(1), np.int64(2)),
    "letters": case(letters, LINES, also=[(BROKEN,), (noise(50, 0, 400),)]),
    "encodings": case(encodings, CODE_POINTS),
    "number_texts": case(number_texts, EDGES * 1234.5, integers(15, low=-999, high=999)),
    "summaries": case(summaries, integers(8, 2, 7), also=[(integers(2, 6, 1),)], empty=False),
    "raw_numbers": case(raw_numbers, noise(16, 16, 16)),
    "raw_floats": case(lambda x: tf.io.decode_raw(x, tf.float32), texts(EDGES.tobytes())),
    "parsed_numbers": case(
        parsed_numbers,
        texts(" 1.5 ", "-0", "1e99", "nan", "-inf", "0x10", "+.1"),
        texts("7", " -12 ", "+3", "2147483647", "007", "0", "-2147483648"),
    ),
}
