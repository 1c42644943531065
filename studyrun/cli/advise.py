"""`studyrun advise`."""


def advise() -> None:
    raise NotImplementedError
