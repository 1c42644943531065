"""`studyrun bounds`."""


def bounds() -> None:
    raise NotImplementedError
