"""For each opaque IR op, the TensorFlow ops whose import uses it."""

_USERS = {
    "det": "MatrixDeterminant",
    "dft": "FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D",
    "image_decode": """DecodeAndCropJpeg DecodeBmp DecodeGif DecodeImage DecodeJpeg DecodePng
        ExtractJpegShape""",
    "non_max_suppression": """CombinedNonMaxSuppression NonMaxSuppression NonMaxSuppressionV2
        NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5""",
    "nonzero": "BroadcastGradientArgs DynamicPartition ListDiff Where",
    "top_k": """CombinedNonMaxSuppression NthElement RandomShuffle SparseConcat SparseFillEmptyRows
        SparseReorder TopK TopKV2 UnsortedSegmentJoin""",
    "unique": """DenseCountSparseOutput ListDiff RaggedCountSparseOutput SparseConcat
        SparseCountSparseOutput SparseReorder SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2
        SparseSegmentSumGradV2 Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2""",
}
OPAQUE_USERS = {kind: ops.split() for kind, ops in _USERS.items()}
