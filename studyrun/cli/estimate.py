"""`studyrun estimate`."""


def estimate() -> None:
    raise NotImplementedError
