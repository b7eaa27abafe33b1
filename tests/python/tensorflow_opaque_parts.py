"""For each opaque IR op, the TensorFlow ops whose import uses it."""

_USERS = {
    "det": "MatrixDeterminant",
    "non_max_suppression": """CombinedNonMaxSuppression NonMaxSuppression NonMaxSuppressionV2
        NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5""",
    "nonzero": "BroadcastGradientArgs DynamicPartition ListDiff Where",
    "top_k": "CombinedNonMaxSuppression NthElement RandomShuffle TopK TopKV2",
    "unique": """ListDiff SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2
        Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2""",
}
OPAQUE_USERS = {kind: ops.split() for kind, ops in _USERS.items()}
