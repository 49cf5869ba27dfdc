"""Reading back a table that a run stored in the lake."""

import json

import numpy as np

from tsloom.lake.dataset import Dataset
from tsloom.lake.storage import Location
from tsloom.series.table import SplitTable


def stored_table(folder: Location) -> SplitTable:
    data = Dataset.open(folder, verify=True)
    about = json.loads(data.read(0, 1, ["parameters"])["parameters"][0].as_py())
    values, calendar = np.split(data.groups(0, 1)[0][0].astype(float), [len(about["names"])])
    level, unit = np.array(about["level"]), np.array(about["unit"])
    return SplitTable(values, calendar, level, unit, about["names"], about["ends"], about["season"])
