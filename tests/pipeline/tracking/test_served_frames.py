"""The MLflow model takes a long frame with named ids, or a frame of one series."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsloom
from support import DIRECT, random_network
from tsloom.models.folders import StoredModel
from tsloom.models.forecaster import as_forecaster
from tsloom_pipeline.tracking.tsloom_pyfunc import Model

MODEL = Path(__file__).parents[2] / "formats/v1/training/model"
Y = np.sin(np.arange(24.0))
DAYS = pd.date_range("2027-01-01", periods=24)
TWICE = DAYS[:12].append(DAYS[:12])
NUMBERS, WORDS = np.repeat([1, 2], 12), np.repeat(["a", "b"], 12)
LONG = pd.DataFrame({"unique_id": NUMBERS, "ds": TWICE, "y": Y})
WINTER = pd.date_range("2027-10-30 12:00", periods=24, freq="h", tz="Europe/Berlin")

LONG_FRAMES = {
    "integers": LONG,
    "text": LONG.assign(unique_id=WORDS),
    "categories": LONG.assign(unique_id=pd.Categorical(WORDS)),
    "floats": LONG.assign(unique_id=NUMBERS / 1),
    "one id": LONG[:12],
    "one text id": LONG.assign(unique_id=WORDS)[:12],
    "in the index": LONG.set_index(["unique_id", "ds"]),
    "in a series' index": LONG.set_index(["unique_id", "ds"])["y"],
}
WITH_UNNAMED_IDS = {
    "in an index with no name": pd.DataFrame({"y": Y}, index=WORDS),
    "by time": LONG.rename(columns={"unique_id": "store"}).sort_values("ds"),
    "last": {"ds": TWICE, "y": Y, "store": NUMBERS},
    "dates as text": {"ds": TWICE.strftime("%d/%m/%Y"), "y": Y, "store": NUMBERS},
    "one store": {"store": 7, "ds": DAYS, "y": Y},
    "one after the other": {"ds": DAYS, "store": NUMBERS, "y": Y},
    "one text after the other": {"ds": DAYS, "store": WORDS, "y": Y},
    "one store, after the dates": {"ds": DAYS, "store": 7, "y": Y},
    "one store, with a date index": pd.DataFrame({"store": 7, "y": Y}, index=DAYS),
    "in turns, with step numbers": {"store": [1, 2, 3] * 8, "t": sorted([*range(8)] * 3), "y": Y},
    "no times": {"store": NUMBERS, "y": Y},
    "text and no times": {"store": ["a", "b"] * 12, "y": Y},
}
ONE_SERIES = {
    "alone": {"y": Y},
    "dates": {"ds": DAYS, "y": Y},
    "dates as text": {"ds": DAYS.astype(str), "y": Y},
    "dates in the index": pd.DataFrame({"y": Y}, index=DAYS),
    "a clock put back": {"ds": WINTER.tz_localize(None), "y": Y},
    "a day and an hour": {"day": WINTER.date, "hour": WINTER.strftime("%H:%M"), "y": Y},
    "weekdays and a unit": {"ds": DAYS, "weekday": DAYS.day_name(), "unit": "kg", "y": Y},
    "counts and a step": {"ds": DAYS, "paid": (3 * Y).astype(int), "sale": NUMBERS},
    "zeros and a price": {"ds": DAYS, "sold": 0, "price": Y},
    "months": {"ds": DAYS, "y": Y, "month": ["May"] * 12 + ["June"] * 12},
    "weekdays and no times": {"y": Y, "weekday": DAYS.day_name()},
    "appended": pd.concat([pd.DataFrame({"y": Y})] * 2),
}


@pytest.mark.parametrize("case", LONG_FRAMES)
def test_a_long_frame_gets_what_forecast_gives(case):
    found = Model(MODEL).predict(LONG_FRAMES[case], {"horizon": 2, "quantiles": [0.05]})
    wanted = tsloom.forecast(LONG_FRAMES[case], 2, quantiles=0.05, model=MODEL)
    pd.testing.assert_frame_equal(found, wanted)


def test_parameters_name_the_ids_and_what_is_known():
    plan = LONG.rename(columns={"unique_id": "store"}).assign(price=np.cos(range(24)))
    plan.loc[[11, 23], "y"] = np.nan
    found = Model(None).predict(plan, {"id_columns": ["store"], "known": ["price"], "time": ""})
    reading = tsloom.ReadOptions(id_columns="store")
    pd.testing.assert_frame_equal(found, tsloom.forecast(plan, 1, known="price", reading=reading))


@pytest.mark.parametrize("case", WITH_UNNAMED_IDS)
def test_a_frame_with_ids_that_nothing_names_is_refused(case):
    given = WITH_UNNAMED_IDS[case]
    with pytest.raises(tsloom.InputError, match=r"one series.*id column"):
        Model(MODEL).predict(pd.DataFrame(given) if isinstance(given, dict) else given)


@pytest.mark.parametrize("case", ONE_SERIES)
def test_a_frame_of_one_series_is_forecast_as_its_array(case):
    frame, model = pd.DataFrame(ONE_SERIES[case]), Model(MODEL)
    values = frame.select_dtypes("number").to_numpy(float).T[None]
    pd.testing.assert_frame_equal(model.predict(frame), model.predict(values))


def test_a_model_that_was_trained_with_dates_gets_the_frames():
    model, network = Model(MODEL), random_network(**DIRECT["itransformer"], calendar=4).eval()
    model.forecaster = as_forecaster(StoredModel(network, 32))
    times = pd.date_range(DAYS[0], periods=27).to_numpy()
    right = model.forecaster.predict(Y[None, None], 3, times=times).mean[0]
    for given in (pd.DataFrame(ONE_SERIES["dates as text"]), pd.Series(Y, DAYS)):
        table = model.predict(given, {"horizon": 3})
        np.testing.assert_allclose(table["mean"], right, atol=1e-5)
        assert list(table) == list(Model(MODEL).predict(Y))
    for given in (Y, pd.DataFrame({"y": Y})):
        with pytest.raises(tsloom.InputError, match="trained with dates"):
            model.predict(given)


def test_an_id_that_seldom_recurs_is_an_id_and_a_lone_column_is_none():
    model = Model(MODEL)
    found = model.predict(pd.DataFrame({"id": list("aabc"), "ds": DAYS[:4], "y": Y[:4]}))
    assert list(found["id"]) == list("abc")
    pd.testing.assert_frame_equal(model.predict(pd.DataFrame({"series": Y})), model.predict(Y))
    with pytest.raises(tsloom.InputError, match="'y' holds lists"):
        model.predict(pd.DataFrame({"y": [[1, 2], [3, 4]]}))
