import pytest

from support.simulated_farm import SimulatedFrame, Simulation


def test_owners_share_equally_whatever_their_priorities_and_job_counts():
    farm = Simulation(machines=2, cores=4)
    for number in range(5):
        farm.submit(f"many-{number}", 1000, owner="many", priority=100)
    farm.submit("single", 1000, owner="single", priority=0, task_seconds=0.25)
    farm.run(until=100)
    assert farm.served["single"] / farm.served.total() == pytest.approx(0.5, abs=0.02)


def test_higher_priority_goes_first_and_lower_priority_still_advances():
    farm = Simulation()
    for priority in (0, 50, 51):
        farm.submit(priority, 1000, priority=priority)
    farm.run(until=200)
    assert farm.served[51] > 0.85 * farm.served.total()
    assert min(farm.served[0], farm.served[50]) > 0.03 * farm.served.total()


def test_equal_jobs_run_in_the_order_of_submission():
    farm = Simulation()
    farm.submit("first", 60)
    second = farm.submit("second", 60)
    farm.run(until=25)
    assert "second" not in farm.started
    assert "behind 1 earlier job " in farm.scheduler.waiting_reason(second)
    assert farm.scheduler.cores_for(second) == 0


@pytest.mark.parametrize("cores", [1, 2, 16])
@pytest.mark.parametrize("who", [{"priority": 90}, {"owner": "another"}])
def test_a_small_urgent_job_ends_within_seconds_on_a_full_farm(cores, who):
    farm = Simulation(cores=cores)
    farm.submit("long", 10_000)
    farm.run(until=30)
    farm.submit("urgent", 0.5, task_seconds=0.1, **who)
    farm.run(until=32.5)
    assert "urgent" in farm.finished


def test_a_new_job_of_another_queue_starts_on_a_full_machine_within_a_limit():
    farm = Simulation(cores=4)
    farm.submit("long", 10_000, task_seconds=100)
    farm.run(until=150)
    farm.submit("same queue", 0.5, task_seconds=0.1)
    farm.submit("urgent", 1000, task_seconds=0.1, priority=90)
    farm.run(until=155)
    assert "same queue" not in farm.started
    assert farm.served["urgent"] == pytest.approx(4, abs=0.5)  # A second of the whole machine.


def test_another_owner_starts_within_one_task_behind_two_thousand_stills():
    farm = Simulation(machines=5, cores=16)
    for number in range(2000):
        farm.submit(f"still-{number}", 60)
    farm.run(until=20)
    farm.submit("preview", 1, owner="shopper")
    farm.run(until=21.2)
    assert "preview" in farm.started
    assert len(farm.started) < 60  # The rest of the queue was never opened.


def test_a_stream_of_new_jobs_earns_no_more_than_one_long_job():
    farm = Simulation(cores=1)
    farm.submit("long", 10_000, owner="patient")
    for number in range(200):
        farm.submit(f"small-{number}", 1.5, owner="hasty", task_seconds=0.5)
        while f"small-{number}" not in farm.finished:
            farm.run(until=farm.now + 0.05)
    assert farm.served["long"] > 0.45 * farm.served.total()


def test_frames_finish_in_turn_and_overlap_at_the_tail():
    farm = Simulation(machines=2, cores=4)
    farm.submit("film", 40, frames=20)
    farm.run()
    assert [work.number for work in farm.frames] == list(range(20))
    assert farm.served["film"] / 8 / farm.now > 0.97


def test_small_jobs_that_are_slow_to_load_stay_on_one_machine():
    farm = Simulation(machines=5, cores=16, load_seconds=0.5)
    for number in range(200):
        farm.submit(f"still-{number}", 20)
    farm.run()
    assert sum(len(work.machines) for work in farm.frames) < 1.1 * 200


def test_one_large_frame_spreads_to_every_machine_even_a_late_one():
    farm = Simulation(machines=4, cores=4, load_seconds=2)
    late = farm.machines[-1]
    farm.scheduler.remove_machine(late)
    farm.submit("poster", 2000)
    farm.run(until=30)
    farm.scheduler.add_machine(late)
    farm.run()
    assert len(farm.frames[0].machines) == 4


def test_a_machine_that_one_job_has_blocklisted_takes_the_next():
    farm = Simulation()
    farm.submit("blocklisting", 10).blocklist.add("m0")
    farm.submit("next", 10)
    farm.run()
    assert list(farm.finished) == ["next"]


def test_an_isolated_job_gets_a_machine_to_itself():
    farm = Simulation()
    farm.submit("bystander", 1000, owner="other")
    farm.run(until=10)
    farm.submit("isolated", 3).isolate = True
    while "isolated" not in farm.finished:
        assert farm.now < 60
        farm.run(until=farm.now + 0.01)
        assert len({assignment.frame.job for assignment in farm.machines[0].assignments}) <= 1


def test_a_thousand_cores_stay_busy():
    farm = Simulation(machines=63, cores=16, load_seconds=0.2)
    farm.submit("film", 3000, frames=100, owner="studio")
    for number in range(2000):
        farm.submit(f"still-{number}", 30, owner="shop")
    farm.run(until=3)
    before = farm.busy_seconds
    farm.run(until=7)
    assert (farm.busy_seconds - before) / 4 / 1008 > 0.95


def test_tasks_are_planned_only_for_the_cores_that_have_loaded_the_frame(monkeypatch):
    planned_for = []
    monkeypatch.setattr(
        SimulatedFrame, "next_task", lambda _, cores, *__: planned_for.append(cores)
    )
    farm = Simulation(machines=2, cores=4)
    farm.submit("job", 1000)
    scheduler, (ready, compiling) = farm.scheduler, farm.machines
    first, second = (scheduler.assign(machine, 0) for machine in farm.machines)
    for change in (
        lambda: scheduler.loaded(first, 0.1),
        lambda: scheduler.loaded(second, 0.1),
        lambda: scheduler.remove_machine(compiling),
    ):
        change()
        scheduler.assign(ready, 0)
    assert planned_for == [4, 8, 4]
