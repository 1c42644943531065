"""What a page is made of. All text in these is plain, and is escaped when the page is written."""

import base64
from dataclasses import dataclass, field

REPORT = "report.html"  # the page in a folder of results


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""
    text_columns: tuple[int, ...] = (0,)  # the others hold numbers
    stressed: int | None = None  # a column to set in bold
    folded: str = ""  # if given, the table is hidden behind this line


@dataclass(frozen=True)
class Picture:
    svg: bytes
    caption: str

    @property
    def data_uri(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


@dataclass(frozen=True)
class Code:
    text: str
    folded: str


@dataclass(frozen=True)
class Heading:
    text: str


Block = str | Heading | Table | Picture | Code


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
