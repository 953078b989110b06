"""A warehouse serves one project."""

import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Barrier

import pytest

from resources.warehouse.warehouse import OtherOwner
from tests.resources.warehouse_rig import (
    DAY,
    NEXT,
    Killed,
    churn,
    killed_before_change,
    server,
    target,
)

__all__ = ["server", "target"]


def test_a_second_project_is_refused(target):
    target.publish(DAY, ["a"])
    other = target.open(project_id="other")
    for attempt in (
        other.published,
        target.open(project_id=None).published,
        lambda: other.claim(lambda _: True),
        lambda: target.publish(NEXT, ["b"], project_id="other"),
    ):
        with pytest.raises(OtherOwner, match=r"warehouse\.prefix.*--take-over") as raised:
            attempt()
        assert f"{socket.gethostname()}:{target.project.file}" in str(raised.value)
    target.publish(NEXT, ["b"], project_id="other", prefix="other_")
    assert target.open().published() == {"churn": {DAY: "a"}}


def test_of_two_first_publishers_one_wins(target):
    warehouses, start = {name: target.open(project_id=name) for name in "ab"}, Barrier(2)

    def publish(name):
        start.wait()
        try:
            with warehouses[name].publishing("churn") as publisher:
                publisher.replace(DAY, name, [churn(DAY, [name])])
        except OtherOwner:
            return None
        return name

    with ThreadPoolExecutor() as pool:
        [winner] = filter(None, pool.map(publish, "ab"))
    assert target.sql("select channel from dim_channel") == [(winner,)]


def test_a_claim_creates_nothing_and_leaves_a_sound_warehouse_alone(target):
    with killed_before_change(0):
        target.open().claim(pytest.fail)
    assert not list(target.project.folder.rglob("*.db"))
    target.publish(DAY, ["a"])
    with killed_before_change(0):
        target.open().claim(pytest.fail)


def test_a_take_over_leaves_no_old_row_and_stops_the_old_owner(target):
    target.fill()
    target.publish(DAY, ["kept"], prefix="other_")
    target.sql("create table theirs as select 1 as n")
    with target.open().publishing("churn") as publisher:
        target.open(project_id="rebuilt").take_over()
        with pytest.raises(OtherOwner):
            publisher.replace(DAY, "late", [churn(DAY, ["late"])])
    filled = {name for name, rows in target.dump().items() if rows}
    assert {name for name in filled if "other_" not in name} == {"ebbline_version", "theirs"}
    assert "other_churn" in filled
    target.publish(NEXT, ["new"], project_id="rebuilt")


@pytest.mark.parametrize("step", [5, pytest.param(1, marks=pytest.mark.slow)])
def test_a_take_over_survives_a_kill(target, step):
    for number in count(0, step):
        old, new = f"old {number}", f"new {number}"
        target.open(project_id=old).take_over()
        target.publish(DAY, ["old"], project_id=old)
        try:
            with killed_before_change(number):
                target.open(project_id=new).take_over()
            break
        except Killed:
            pass
        if target.sql("select project_id from ebbline_owner") == [(old,)]:
            assert target.open(project_id=old).published() == {"churn": {DAY: "a"}}
        else:
            assert target.open(project_id=new).published() == {}
            target.publish(NEXT, ["new"], project_id=new)
            assert target.sql("select channel from dim_channel") == [("new",)]
            assert target.sql("select count(*) from fact_churn") == [(1,)]
    assert number > 10
