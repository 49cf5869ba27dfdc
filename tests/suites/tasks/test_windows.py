"""What a model is shown of a task, and what it is not."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from suites.tasks.made_up import Spy, shops, stored, tallied, tasks_file
from tsloom.errors import InputError
from tsloom.series.trained_rows import TrainedRows
from tsloom.suites.tasks.stored import stored_tasks
from tsloom.suites.tasks.validation import TaskValidation

ROLES = {
    "target": ["a", "b"],
    "past_dynamic_columns": ["weather"],
    "known_dynamic_columns": ["price"],
}


def numbered(steps=40):
    """Each value tells its column, in the thousands, and its step."""
    names = ["a", "b", "weather", "price", "secret"]
    columns = {name: 1000.0 * place + np.arange(steps) for place, name in enumerate(names)}
    return pl.DataFrame({"id": "s", "timestamp": np.arange(steps), **columns})


def test_it_sees_the_declared_columns_up_to_the_cutoff_and_known_ones_to_the_end(tmp_path):
    tallied(stored(tmp_path, numbered(), num_windows=3, **ROLES), spy := Spy())
    assert len(spy.asked) == 3
    for cutoff, question in zip((25, 30, 35), spy.asked, strict=True):
        past = 1000 * np.array([[0, 1, 2, 3], [1, 0, 2, 3]])[..., None] + np.arange(cutoff)
        np.testing.assert_array_equal(question.values, past)
        assert np.isnan(question.future[:, :3]).all()
        assert (question.future[:, 3] == 3000 + cutoff + np.arange(5)).all()
        assert question.times is None


def test_a_model_that_takes_no_future_gets_no_known_column(tmp_path):
    tallied(task := stored(tmp_path, numbered(), max_context_length=8, **ROLES), spy := Spy(False))
    assert spy.asked[0].values[0, :, 0].tolist() == [27, 1027, 2027]
    tallied(task, spy := Spy(), alone=True)
    assert spy.asked[0].values[:, :, 0].tolist() == [[27], [1027]]


@pytest.mark.parametrize("file", ["shops.parquet", "shops.csv"])
def test_nothing_after_the_cutoff_changes_what_it_sees_not_even_a_label(tmp_path, file):
    def seen(rows):
        getattr(rows, f"write_{file.partition('.')[2]}")(tmp_path / file)
        roles = ROLES | {"past_dynamic_columns": ["weather", "event"]}
        tallied(stored(tmp_path, dataset_path=file, horizon=30, **roles), spy := Spy())
        return spy.asked

    rows = shops((70, 70))
    is_late = pl.int_range(pl.len()).over("id") >= 40
    changed = rows.with_columns(
        *(pl.when(is_late).then(pl.col(c) * 1.5).otherwise(c) for c in ("a", "b", "weather")),
        event=pl.when(is_late).then(pl.lit("a new label")).otherwise("event"),
    )
    (before,), (after,) = seen(rows), seen(changed)
    assert before.values.shape == (4, 2 + 1 + 2 + 1, 40)
    np.testing.assert_array_equal(before.values, after.values)
    np.testing.assert_array_equal(before.future, after.future)


def test_a_gap_longer_than_a_model_reads_is_reached_across(tmp_path):
    rows = numbered(5000).with_columns(a=pl.when(pl.col("timestamp") < 100).then("a"))
    tallied(stored(tmp_path, rows), spy := Spy())
    assert np.nanmax(spy.asked[0].values) == 99


def validated(tmp_path, tasks, tested=(), trained=TrainedRows()):  # noqa: B008
    own = stored_tasks(tasks_file(tmp_path, *tasks))
    others = stored_tasks(tasks_file(tmp_path, *tested, name="test.yaml")) if tested else ()
    judge = TaskValidation.of(own, others, 64).judge(trained)
    spy = Spy()
    assert all(loss(spy) > 0 for loss in judge.losses.values())
    last = max(item.targets.max() for piece in judge.pieces for item in piece.items)
    return [one.values.shape[-1] for one in spy.asked], last


def test_validation_ends_before_the_test_windows_of_every_task_on_the_data(tmp_path):
    numbered(100).write_parquet(tmp_path / "shops.parquet")
    short, long = {"num_windows": 2}, {"horizon": 15, "num_windows": 2}
    assert validated(tmp_path, [short]) == ([80, 85], 89)
    assert validated(tmp_path, [short, long]) == ([60, 65, 40, 55], 69)
    assert validated(tmp_path, [short], tested=[long]) == ([60, 65], 69)


def test_validation_leaves_out_rows_that_are_trained_on(tmp_path):
    (rows := numbered(100)).write_parquet(tmp_path / "shops.parquet")
    tasks, values = [{"num_windows": 2}], rows["a"].to_numpy()
    assert validated(tmp_path, tasks, trained=TrainedRows.of([values[:83]])) == ([85], 89)
    with pytest.raises(InputError, match="no window to validate on"):
        validated(tmp_path, tasks, trained=TrainedRows.of([values[:88]]))


def test_validation_stays_out_of_a_scored_files_last_fifth_and_of_a_week_that_is_tested(tmp_path):
    days = pl.date_range(date(2024, 1, 1), date(2024, 7, 14), eager=True)
    pl.DataFrame({"day": days, "a": np.arange(196.0)}).write_csv(tmp_path / "x.csv")
    daily = {"dataset_path": "x.csv", "horizon": 10}
    weekly = daily | {"horizon": 1, "read": {"frequency": "W", "duplicates": "last"}}
    assert validated(tmp_path, [weekly], tested=[daily])[1] == 181
    (task,) = stored_tasks(tasks_file(tmp_path, daily))
    (piece,) = TaskValidation.of([task], (), 64, task.sha256).judge().pieces
    assert piece.items[0].targets.max() == 155
