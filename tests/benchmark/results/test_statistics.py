import numpy as np
import pytest
from scipy import linalg, stats

from benchmark import Refusal
from benchmark.results.schema import read_result
from benchmark.results.statistics import Videos, paired_difference, summarise, t_quantile
from tests.support import ROOT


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


@pytest.mark.parametrize("freedom", [1, 1.2, 1.7, 2, 3, 11, 26, 199, 9999.5, 1e6])
def test_the_quantile_is_scipys(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=2e-5)


SIZES = {
    "equal": lambda random, videos: np.full(videos, 10),
    "unequal": lambda random, videos: np.ceil(10 * random.lognormal(size=videos)),
    "one long": lambda random, videos: np.array([50] + [5] * (videos - 1)),
}


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("shared_variance", [0.2, 0.9])
@pytest.mark.parametrize("videos", [4, 12, 200])
def test_the_interval_covers_the_true_mean_95_times_in_100(videos, shared_variance, sizes):
    random = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        clips = SIZES[sizes](random, videos)
        means = random.normal(0, np.sqrt(shared_variance + (1 - shared_variance) / clips))
        covered.append(Videos(np.arange(videos), clips).estimate(means).sign == 0)
    assert 0.92 < np.mean(covered) < 0.98


def test_the_interval_is_that_of_the_textbook_matrices():
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(5), [1, 2, 3, 8, 20])
    values, count = random.normal(size=len(owners)), len(owners)
    residual_maker = np.eye(count) - 1 / count
    columns = []
    for video in range(5):
        rows = residual_maker[owners == video]
        adjustment = linalg.fractional_matrix_power(rows[:, owners == video], -0.5)
        columns.append(rows.T @ adjustment.sum(1) / count)
    eigenvalues = np.linalg.eigvalsh(np.inner(columns, columns))
    freedom = eigenvalues.sum() ** 2 / (eigenvalues**2).sum()
    expected = stats.t.interval(0.95, freedom, values.mean(), np.linalg.norm(columns @ values))
    assert summarise(list(values[:, None]), list(map(str, owners))).ci95 == pytest.approx(
        expected, rel=1e-4
    )


def test_counting_the_better_rows_is_scipys_paired_test():
    random = np.random.default_rng(0)
    table = random.normal(size=(12, 30)) + 9 * random.normal(size=30) + np.arange(12)[:, None] / 8
    expected = [
        sum(stats.ttest_rel(other, row, alternative="greater").pvalue < 0.025 for other in table)
        for row in table
    ]
    assert Videos(np.arange(30), np.ones(30)).count_above(table).tolist() == expected
    assert 0 < max(expected) < 11


def test_a_paired_difference_and_a_tie_with_itself():
    simvp, copy, other = (
        read_result(ROOT / f"results/{name}.json")
        for name in ("mmnist-mini/simvp", "mmnist-mini/copy_last", "kth-mini/simvp")
    )
    test = stats.ttest_rel(simvp.per_clip.scores["psnr"], copy.per_clip.scores["psnr"])
    difference = paired_difference(simvp, copy, "psnr")
    assert difference.ci95 == pytest.approx(test.confidence_interval())
    assert (difference.sign, paired_difference(simvp, simvp, "psnr").sign) == (1, 0)
    with pytest.raises(Refusal, match="same clips"):
        paired_difference(simvp, other, "psnr")
