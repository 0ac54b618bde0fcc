import numba
import numpy as np
import pytest
from scipy import stats

from montecarlo import source
from montecarlo.kernels import elementary, generator, lanes


def features(law, count, seed=0, block=0):
    return generator.entries(source.generator(seed, block), (count,), generator.FEATURES[law])


def normals(count, **place):
    return features(generator.GAUSSIAN, count, **place)


def test_each_lane_of_xoshiro_gives_the_published_vector_across_calls():
    # What the authors' xoshiro128plusplus.c gives from the state (1, 2, 3, 4), as Rust's rand_xoshiro records it.
    wanted = [641, 1573767, 3222811527, 3517856514, 836907274, 4247214768, 3867114732, 1355841295, 495546011, 621204420]
    advance = numba.njit(lambda rows: generator.advance(rows))
    for lane in range(lanes.LANES):
        rows, found = np.full((8, lanes.LANES), 7, np.int32), []
        rows[:4, lane] = 1, 2, 3, 4
        for _ in range(3):
            advance(rows.ravel())
            found += rows[4:, lane].view(np.uint32).tolist()
        assert found[:10] == wanted


@pytest.mark.slow
def test_moments_tails_and_law():
    z = normals(8_000_000)
    for k in range(1, 7):
        spread = np.sqrt((stats.norm.moment(2 * k) - stats.norm.moment(k) ** 2) / z.size)
        assert abs(np.mean(z**k) - stats.norm.moment(k)) < 5 * spread
    for edge in (1, 3, 4, 4.5):
        for count in (np.sum(z > edge), np.sum(z < -edge)):
            low, high = stats.binom.interval(1 - 1e-6, z.size, stats.norm.sf(edge))
            assert low <= count <= high
    assert stats.kstest(z[:500_000], "norm").pvalue > 1e-5


def test_places_blocks_and_seeds_are_independent():
    size = 400_000
    z, long = normals(size), normals(size + 600)
    others = [normals(size, **{name: step}) for name in ("seed", "block") for step in (1, 2**32)]
    for other in [
        *others,
        *(long[lag : lag + size] for lag in (1, 2, 16, 64, 128, 256, 512)),
    ]:
        for power in (1, 2):
            assert abs(np.corrcoef(z**power, other**power)[0, 1]) < 5 / np.sqrt(size)


def compiled(function, x):
    """Apply a function as a kernel does, and check that NumPy makes about the same of its code."""

    @lanes.vectorised
    def step(given, out):
        out[0] = function(given[0])

    @numba.njit
    def run(given, out):
        for i in range(0, len(given), lanes.LANES):
            step(given[i:], out[i:])

    whole = np.resize(x, generator.padded(len(x)))
    run(whole, out := np.empty(len(whole), np.float32))
    assert out == pytest.approx(function(whole), rel=4e-7, abs=4e-7)
    return out[: len(x)].astype(float)


def test_polynomials_against_float64():
    x = np.linspace(-70, 20, 4001, dtype=np.float32)
    assert compiled(elementary.exp2, x) == pytest.approx(np.exp2(np.maximum(x, -60), dtype=float), rel=3e-7, abs=0)
    x = np.r_[np.geomspace(2.0**-32, 1, 3001), 1 - np.geomspace(1e-7, 0.1, 50)].astype(np.float32)
    assert compiled(elementary.minus_two_log, x) == pytest.approx(-2 * np.log(x.astype(float)), rel=4e-7, abs=0)
    words = np.linspace(-(2**31), 2**31 - 1, 4002).astype(np.int32)
    angles = np.pi * words / 2**32
    cosines = np.cos(angles) * (1 - 2 * (words & 1))
    assert compiled(lambda word: elementary.circle(word)[0], words) == pytest.approx(cosines, abs=4e-7)
    assert compiled(lambda word: elementary.circle(word)[1], words) == pytest.approx(np.sin(angles), abs=4e-7)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("law", range(3))
def test_no_lag_is_correlated(law, power):
    z = features(law, 2**19)
    z = z * np.roll(z, 1) if law == generator.RADEMACHER and power == 2 else z**power
    z = (z - z.mean()) / z.std()
    correlations = np.fft.irfft(np.abs(np.fft.rfft(z)) ** 2)[1:] / z.size
    assert np.abs(correlations).max() < 6.5 / np.sqrt(z.size)


def test_the_first_numbers_of_neighbouring_blocks_are_independent_normals():
    z = np.array([normals(128, block=block) for block in range(8000)])
    assert stats.kstest(z[:, :16].ravel(), "norm").pvalue > 1e-5
    for power in (1, 2):
        correlations = np.corrcoef(np.c_[z[1:], z[:-1]].T ** power) - np.eye(256)
        assert np.abs(correlations).max() < 6.5 / np.sqrt(len(z))


def test_uniform_and_rademacher_features_follow_their_laws():
    assert stats.kstest(features(generator.UNIFORM, 500_001), "uniform", (-(3**0.5), 12**0.5)).pvalue > 1e-5
    signs, counts = np.unique(features(generator.RADEMACHER, 500_001), return_counts=True)
    assert signs.tolist() == [-1, 1]
    assert stats.binomtest(counts[0], counts.sum()).pvalue > 1e-5
