from dataclasses import dataclass


@dataclass(frozen=True)
class StreamingConfig:
    def check(self, section: str) -> None:
        pass
