"""How a stream learns as it goes. Free of torch, for planning."""

from dataclasses import dataclass

from tsloom.checks import check_between, check_choice


@dataclass(frozen=True)
class Online:
    # forgetting: a new row weighs `forgetting`. stationary: all weigh the same. frozen: as trained.
    covariance: str = "forgetting"
    forgetting: float = 0.01
    optimizer: str = "adam"  # or sgd
    learning_rate: float = 1e-3  # 0 freezes the weights

    def check(self, section: str) -> None:
        kinds = ["forgetting", "stationary", "frozen"]
        check_choice(f"{section}.covariance", self.covariance, kinds)
        check_between(f"{section}.forgetting", self.forgetting, 0, 1)
        check_choice(f"{section}.optimizer", self.optimizer, ["adam", "sgd"])
        check_between(f"{section}.learning_rate", self.learning_rate, 0, 10)
