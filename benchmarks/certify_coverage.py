"""How often `certify`'s 95% interval holds the true alpha_log_steps, on series of 500 rows."""

import numpy as np
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import arma_acovf

import tsloom
from tsloom.certify import Settings, certify

RUNS, ROWS = 100, 500
PROCESSES = [([0.5], []), ([0.9], []), ([0.5, -0.3], []), ([0.6], [0.4])]


def main() -> None:
    rng = np.random.default_rng(0)
    for ar, ma in PROCESSES:
        below, above = [1, *-np.array(ar)], [1, *ma]
        # certify works in standard units, where the noise variance is 1 / the series' variance.
        truth = tsloom.dobrushin(ar, 1 / arma_acovf(below, above, 1)[0], ma=ma).alpha_log_steps
        covered = 0
        for _ in range(RUNS):
            values = lfilter(above, below, rng.standard_normal(200 + ROWS))[-ROWS:]
            if certificate := certify(values, Settings(max_order=4)).certificate:
                interval = certificate["alpha_log_steps"]
                covered += interval.low <= truth <= interval.high
        print(f"ar {ar}, ma {ma}: {covered} of {RUNS}", flush=True)

    flagged = sum(
        certify(rng.standard_normal(ROWS).cumsum(), Settings(max_order=4)).verdict
        == "nonstationary"
        for _ in range(RUNS)
    )
    print(f"random walks called nonstationary: {flagged} of {RUNS}")


if __name__ == "__main__":
    main()
