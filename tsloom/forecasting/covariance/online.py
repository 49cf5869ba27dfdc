"""How a stream learns as it goes. Free of torch, for planning."""

from dataclasses import dataclass

from tsloom.checks import check_between, check_choice, check_positive


@dataclass(frozen=True)
class Online:
    # forgetting: a new row weighs `forgetting`. stationary: all weigh the same. frozen: as trained.
    covariance: str = "forgetting"
    forgetting: float = 0.01
    optimizer: str = "sgd"  # or adam
    learning_rate: float = 3e-3  # 0 freezes the weights
    clip: float = 1.0  # the longest gradient, so that one wild row cannot wreck the weights

    def __post_init__(self) -> None:
        for key in ("forgetting", "learning_rate", "clip"):
            if hasattr(number := getattr(self, key), "item"):  # numpy's, which JSON cannot store
                object.__setattr__(self, key, number.item())

    def check(self, section: str) -> None:
        kinds = ["forgetting", "stationary", "frozen"]
        check_choice(f"{section}.covariance", self.covariance, kinds)
        check_between(f"{section}.forgetting", self.forgetting, 0, 1)
        check_choice(f"{section}.optimizer", self.optimizer, ["adam", "sgd"])
        check_between(f"{section}.learning_rate", self.learning_rate, 0, 10)
        check_positive(f"{section}.clip", self.clip)
