import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmlt import prior
from mmlt.complementary import complementary
from mmlt.errors import UsageError

CIFAR10_LT = np.array([5000, 2997, 1796, 1077, 645, 387, 232, 139, 83, 50])
counts_lists = st.lists(st.integers(0, 10**6), min_size=2, max_size=30).filter(any).map(np.array)


def test_complementary_distribution_of_cifar10_lt():
    default = [0.001313, 0.053893, 0.085420, 0.104295, 0.115635, 0.122408, 0.126477, 0.128918, 0.130388, 0.131254]
    mcd = [0, 0.053280, 0.085226, 0.104352, 0.115843, 0.122706, 0.126829, 0.129303, 0.130792, 0.131670]
    beta = prior.shares(CIFAR10_LT)
    assert complementary(beta) == pytest.approx(default, abs=1e-6)
    assert complementary(beta, 'mcd') == pytest.approx(mcd, abs=1e-6)
    assert complementary(beta, float('inf')) == pytest.approx([0.1] * 10)


def test_mcd_on_balanced_data_is_uniform():
    assert complementary(prior.shares(np.full(7, 3)), 'mcd') == pytest.approx([1 / 7] * 7)


@pytest.mark.parametrize('alpha', [0.3, 'MCD', float('nan')])
def test_alpha_below_the_largest_share_is_refused(alpha):
    with pytest.raises(UsageError, match=r'0\.403031'):
        complementary(prior.shares(CIFAR10_LT), alpha)


@given(counts_lists, st.sampled_from([None, 'mcd', 1.0, 50.0]))
def test_gamma_is_a_distribution_that_favours_the_rare_in_any_order(counts, alpha):
    gamma = complementary(prior.shares(counts), alpha)
    assert gamma.sum() == pytest.approx(1) and gamma.min() >= 0
    assert (np.diff(gamma[np.argsort(counts)]) <= 1e-12).all()


@given(counts_lists)
def test_class_balanced_weights_sum_to_the_number_of_classes(counts):
    weights = prior.class_balanced_weights(counts)
    assert weights.sum() == pytest.approx(len(counts))
    assert ((weights == 0) == (counts == 0)).all()


def test_standard_split_sizes():
    assert prior.long_tail_counts(5000, 10, 100) == CIFAR10_LT.tolist()
    assert prior.long_tail_counts(500, 4, 100, 'step') == [500, 500, 5, 5]
    cifar100 = np.array(prior.long_tail_counts(500, 100, 100))
    assert cifar100.sum() == 10847
    assert [mask.sum() for mask in prior.shot_groups(cifar100).values()] == [35, 35, 30]


@pytest.mark.parametrize('counts', [[], [0, 0], [3, -1], [[1, 2]], ['a'], [1, float('nan')]])
def test_bad_counts_are_refused(counts):
    with pytest.raises(UsageError, match='class_counts'):
        prior.Prior.from_counts(counts)
