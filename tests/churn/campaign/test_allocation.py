import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from churn.campaign.allocation import Knapsack, allocate

INF = np.inf


def problem_of(seed, size, offers):
    """Skewed costs, some offers that cannot be given, and limits of which some bind."""
    random = np.random.default_rng(seed)
    cost = random.lognormal(3, 1, (offers, size)).round(2)
    profit = random.normal(0.3, 1, (offers, size)) * np.sqrt(cost) * 5
    profit[random.random(profit.shape) < 0.05] = -INF
    limits = np.r_[cost.mean() * size * 0.3, size * 0.6, [size * 0.4] * offers]
    limits = np.floor(limits * random.random(len(limits)))
    return Knapsack(profit, cost, np.where(random.random(len(limits)) < 0.3, INF, limits))


def allocated(problem):
    size = problem.cost.shape[1]
    return allocate(problem, np.ones(size, bool), np.random.default_rng(0).random(size))[0]


def upper_bound(problem, whole):
    """By an exact solver, or by its linear relaxation, which no list can beat."""
    offers, size = problem.cost.shape
    by_offer = sparse.kron(sparse.eye(offers), np.ones((1, size)))
    uses = sparse.vstack([[problem.cost.ravel()], np.ones((1, offers * size)), by_offer])
    one_each = sparse.hstack([sparse.eye(size)] * offers)
    constraints = [LinearConstraint(uses, ub=problem.limits), LinearConstraint(one_each, ub=1)]
    profit = problem.profit.clip(min=-1).ravel()
    return -milp(-profit, integrality=whole, bounds=(0, 1), constraints=constraints).fun


def totals(problem, choices):
    rows = np.flatnonzero(choices >= 0)
    counts = [np.sum(choices == offer) for offer in range(len(problem.cost))]
    use = [problem.cost[choices[rows], rows].sum(), len(rows), *counts]
    return problem.profit[choices[rows], rows].sum(), np.array(use)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 4))
def test_small_cases_keep_their_limits_and_come_within_one_percent_of_an_exact_solver(
    seed, size, offers
):
    problem = problem_of(seed, size, offers)
    profit, use = totals(problem, allocated(problem))
    assert (use <= problem.limits + 1e-9).all()
    assert profit >= 0.99 * upper_bound(problem, whole=1) - 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_large_cases_keep_their_limits_and_come_within_one_percent_of_a_bound(seed):
    problem = problem_of(seed, 3000, 3)
    profit, use = totals(problem, allocated(problem))
    assert (use <= problem.limits + 1e-9).all()
    assert profit >= 0.99 * upper_bound(problem, whole=0)


def test_a_budget_goes_to_those_who_earn_most_for_their_cost():
    problem = Knapsack(
        np.array([[100.0, 60, 60]]), np.array([[100.0, 50, 50]]), np.r_[100, INF, INF]
    )
    assert allocated(problem).tolist() == [-1, 0, 0]


def test_customers_and_offers_that_are_all_alike_fill_every_capacity():
    problem = Knapsack(np.full((2, 5000), 7.0), np.ones((2, 5000)), np.r_[INF, INF, 1200, 900])
    assert totals(problem, allocated(problem))[1].tolist() == [2100, 2100, 1200, 900]


def test_controls_use_no_limit_and_are_picked_by_the_same_rule_as_targets():
    random = np.random.default_rng(1)
    profit, counted = random.random((1, 20_000)), random.random(20_000) < 0.7
    problem = Knapsack(profit, np.ones_like(profit), np.r_[3500, INF, INF])
    listed = allocate(problem, counted, random.random(20_000))[0] >= 0
    line = np.sort(profit[0, counted])[-3500]
    assert (listed & counted).sum() == 3500
    assert (listed != (profit[0] >= line)).sum() <= 30
