import numpy as np
import pytest
from scipy import stats

from benchmark.results.statistics import summarise


def test_with_equal_videos_it_is_the_t_interval_of_their_means():
    values = np.random.default_rng(0).normal(size=(5, 3, 10))
    summary = summarise(list(values.reshape(15, 10)), list("aaabbbcccdddeee"))
    assert summary.ci95 == pytest.approx(
        stats.ttest_1samp(values.mean((1, 2)), 0).confidence_interval()
    )
    assert summary.per_step == pytest.approx(values.mean((0, 1)))


def test_frames_count_equally_and_one_video_gives_no_interval():
    summary = summarise([np.array([1.0, 2, 3]), np.array([6.0])], ["a", "a"])
    assert (summary.mean, summary.per_step, summary.ci95) == (3, [3.5, 2, 3], None)


@pytest.mark.parametrize("videos", [4, 12])
def test_the_interval_covers_the_true_mean_95_times_in_100(videos):
    random = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        owners = np.repeat(np.arange(videos), random.integers(5, 20, videos))
        values = random.normal(size=videos)[owners] + random.normal(size=len(owners))
        low, high = summarise(list(values[:, None]), list(map(str, owners))).ci95
        covered.append(low < 0 < high)
    assert 0.92 < np.mean(covered) < 0.98
