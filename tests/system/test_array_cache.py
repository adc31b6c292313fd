"""A cached function runs once for equal arrays, and callers cannot corrupt its results."""

import numpy as np

from castclaw_gui.system.array_cache import MAX_BYTE_COUNT, cache_by_content


def create_cached_copy():
    calls = []
    return cache_by_content(lambda values: calls.append(values) or values.copy()), calls


def test_the_key_covers_content_shape_and_type():
    copy_values, calls = create_cached_copy()
    for _ in range(2):
        copy_values(np.zeros(4))[:] = 1
    assert not copy_values(np.zeros(4)).any() and len(calls) == 1
    for values in (np.ones(4), np.zeros((2, 2)), np.zeros(4, np.int64)):
        copy_values(values)
    assert len(calls) == 4


def test_the_least_recently_used_result_is_evicted():
    copy_values, calls = create_cached_copy()
    for value in (1, 2, 1, 3, 1, 2):
        copy_values(np.full(MAX_BYTE_COUNT // 3, value, np.uint8))
    assert [values[0] for values in calls] == [1, 2, 3, 2]
