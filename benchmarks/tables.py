"""Benchmarks print Markdown, a row as soon as it is measured."""


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
