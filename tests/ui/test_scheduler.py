"""Sharing, cancellation, caching and error handling in the server's `Scheduler`."""

import time

import pytest

from prsgd_core import Experiment, simulate
from prsgd_ui.page_model.requests import SimulationRequest
from prsgd_ui.server.limits import ServerLimits
from prsgd_ui.server.scheduler import QueueFullError, Scheduler

TIMEOUT_SECONDS = 60
LONG_STEP_COUNT = 10**10  # Too many to finish during a test.


def make_request(n=1000, seed=0, **options):
    return SimulationRequest(Experiment(n=n, seed=seed, replications=16, arms=[{}]), **options)


@pytest.fixture
def make_scheduler():
    schedulers = []

    def create_scheduler(lease_seconds=TIMEOUT_SECONDS, **limits):
        schedulers.append(Scheduler(ServerLimits(workers=2, **limits), lease_seconds))
        return schedulers[-1]

    yield create_scheduler
    for scheduler in schedulers:
        scheduler.close()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def subscribe_to_request(scheduler, session_id, request):
    (job,) = scheduler.subscribe(session_id, [request])
    return job


def wait_for_output(scheduler, session_id, request):
    job = subscribe_to_request(scheduler, session_id, request)
    scheduler.wait_for_jobs([job], TIMEOUT_SECONDS)
    return job.final_output


def wait_for_progress(scheduler, session_id, request):
    """Return the job and its simulation once that has advanced. Each poll renews the lease."""
    wait_until(lambda: subscribe_to_request(scheduler, session_id, request).completed_fraction > 0)
    job = subscribe_to_request(scheduler, session_id, request)
    return job, job.simulation


def assert_cancelled(job, simulation):
    """Assert that `job` releases `simulation`, and that the workers stop advancing it."""

    def has_stopped():
        completed_fraction = simulation.completed_fraction
        time.sleep(0.2)  # About ten time slices.
        return simulation.completed_fraction == completed_fraction

    wait_until(lambda: job.simulation is None)
    wait_until(has_stopped)
    assert 0 < simulation.completed_fraction < 1


def is_cached(scheduler, request):
    return subscribe_to_request(scheduler, "probe", request).get_output().done


def test_identical_requests_share_one_job_and_its_output(make_scheduler):
    scheduler = make_scheduler()
    long_job = subscribe_to_request(scheduler, "a", make_request(LONG_STEP_COUNT))
    assert subscribe_to_request(scheduler, "b", make_request(LONG_STEP_COUNT)) is long_job
    request = make_request()
    expected = simulate(request.experiment).summary()
    assert wait_for_output(scheduler, "a", request).data.build_summary_table().equals(expected)
    scheduler.close()
    cached_output = subscribe_to_request(scheduler, "c", make_request()).final_output
    assert cached_output.data.build_summary_table().equals(expected)


def test_a_long_job_has_partial_output_and_does_not_block_a_short_one(make_scheduler):
    scheduler = make_scheduler()
    long_job = subscribe_to_request(scheduler, "a", make_request(LONG_STEP_COUNT))
    wait_until(lambda: long_job.get_output().data is not None)
    assert wait_for_output(scheduler, "b", make_request()).done
    assert not long_job.get_output().done


def test_a_job_is_cancelled_when_its_last_session_unsubscribes(make_scheduler):
    scheduler = make_scheduler()
    job, simulation = wait_for_progress(scheduler, "a", make_request(LONG_STEP_COUNT))
    scheduler.subscribe("b", [make_request(LONG_STEP_COUNT)])
    scheduler.subscribe("a", [])
    completed_fraction = simulation.completed_fraction
    wait_until(lambda: job.completed_fraction > completed_fraction)
    scheduler.subscribe("b", [])
    assert job.simulation is None
    assert_cancelled(job, simulation)


def test_a_job_is_cancelled_when_its_lease_expires(make_scheduler):
    scheduler = make_scheduler(lease_seconds=1)
    job, simulation = wait_for_progress(scheduler, "a", make_request(LONG_STEP_COUNT))
    assert_cancelled(job, simulation)


def test_the_cache_evicts_the_oldest_output_at_its_size_limit(make_scheduler):
    scheduler = make_scheduler(cache_megabytes=0.02)
    for seed in range(8):
        wait_for_output(scheduler, "a", make_request(seed=seed))
    scheduler.close()
    assert is_cached(scheduler, make_request(seed=7))
    assert not is_cached(scheduler, make_request(seed=0))


def test_a_private_output_is_reused_only_through_its_job(make_scheduler):
    scheduler = make_scheduler()
    private_request = make_request(owner="a")
    job = subscribe_to_request(scheduler, "a", private_request)
    scheduler.wait_for_jobs([job], TIMEOUT_SECONDS)
    scheduler.close()
    assert scheduler.subscribe("a", [private_request], previous_jobs=[job])[0].final_output
    assert not is_cached(scheduler, private_request)


def test_a_full_queue_raises_but_still_serves_cached_outputs(make_scheduler):
    scheduler = make_scheduler(queue=1)
    wait_for_output(scheduler, "a", make_request())
    scheduler.subscribe("a", [make_request(LONG_STEP_COUNT)])
    with pytest.raises(QueueFullError):
        scheduler.subscribe("b", [make_request(seed=1)])
    assert scheduler.waiting_count == 1
    assert is_cached(scheduler, make_request())


def raise_error(*arguments):
    raise ArithmeticError


def test_workers_survive_exceptions_in_reducers_and_simulations(make_scheduler, monkeypatch):
    scheduler = make_scheduler()
    for seed in range(3):
        assert wait_for_output(scheduler, "a", make_request(seed=seed, reduce=raise_error)).error_message
    with monkeypatch.context() as patch:
        patch.setattr("prsgd_core.engine.batch.advance_batch", raise_error)
        assert wait_for_output(scheduler, "a", make_request()).error_message
    assert not wait_for_output(scheduler, "a", make_request()).error_message
