import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from churn.buckets import sample, split
from churn.hashing import draw, fold_of, keys_of, locate, mix

WORD = 2**64 - 1


def split_mix(value):
    value = (value + 0x9E3779B97F4A7C15) & WORD
    value = ((value ^ (value >> 30)) * 0xBF58476D1CE4E5B9) & WORD
    value = ((value ^ (value >> 27)) * 0x94D049BB133111EB) & WORD
    return value ^ (value >> 31)


def key_of(text):
    data = text.encode()
    key = split_mix(len(data))
    for start in range(0, max(len(data), 1), 8):
        key = split_mix(key ^ int.from_bytes(data[start : start + 8], "little"))
    return key


def test_mixing_gives_splitmix64s_first_output():
    assert mix(np.zeros(1, np.uint64))[0] == 0xE220A8397B1DCDAF


@given(st.lists(st.text(max_size=30), min_size=1), st.integers(0, 3))
def test_a_key_depends_on_its_text_alone(texts, skipped):
    assert keys_of(pa.array(texts).slice(skipped)).tolist() == [key_of(t) for t in texts[skipped:]]


def test_consecutive_ids_fall_evenly_and_independently():
    keys = keys_of(pa.array([f"{number:07}" for number in range(50_000)]))
    cells = (
        fold_of(keys) * 40 + (draw(keys, "control") * 10).astype(int) * 4 + (keys >> 62).astype(int)
    )
    assert chisquare(np.bincount(cells)).pvalue > 0.001
    assert abs((keys <= sample(5_000, 50_000).last).sum() - 5_000) < 250


@given(st.integers(1, 100))
def test_buckets_cover_every_key_once(parts):
    buckets = split(parts)
    assert [each.first for each in buckets] == [0, *(each.last + 1 for each in buckets[:-1])]
    assert buckets[-1].last == WORD


@given(st.lists(st.integers(0, 20)), st.sets(st.integers(0, 20)))
def test_locate_finds_each_key_or_says_that_it_is_absent(keys, among):
    among = sorted(among)
    found = locate(np.array(keys, np.uint64), np.array(among, np.uint64))
    assert found.tolist() == [among.index(key) if key in among else -1 for key in keys]
