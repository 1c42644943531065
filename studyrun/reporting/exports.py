"""A table as a file for a spreadsheet or a paper. Users' text stays text in each."""

import pandas as pd

from studyrun.reporting.blocks import Table
from studyrun.reporting.markdown import MARK, markdown_table

# What LaTeX would read as markup, and the symbols that pdfLaTeX has no letter for.
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "\\": r"\textbackslash{}"},
    **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "∞": r"$\infty$", "√": r"$\surd$"},
    **{"α": r"$\alpha$", "λ": r"$\lambda$", "τ": r"$\tau$", "σ": r"$\sigma$", "₀": "$_0$"},
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(frame: pd.DataFrame) -> str:
    """Write a data frame as CSV. Text that a spreadsheet would run gets an apostrophe first."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    return frame.map(as_text).to_csv(index=False, lineterminator="\n")


def as_markdown(table: Table, command: str) -> str:
    """Write a table and its caption as Markdown, marked as the output of `studyrun COMMAND`."""
    return f"{MARK.format(command)}\n\n{markdown_table(table)}\n"


def as_latex(table: Table, command: str) -> str:
    """Write a table as a LaTeX float that needs the package booktabs."""
    escapes = str.maketrans(_LATEX)

    def row(cells: list[str]) -> str:
        return " & ".join(cell.translate(escapes) for cell in cells) + r" \\"

    sides = "".join("l" if i in table.text_columns else "r" for i in range(len(table.columns)))
    lines = [
        f"% Written by `studyrun {command}`. It needs \\usepackage{{booktabs}}.",
        r"\begin{table}\centering\small",
        f"\\caption{{{table.caption.translate(escapes)}}}\\label{{tab:{command}}}",
        f"\\begin{{tabular}}{{{sides}}}",
        *(r"\toprule", row(table.columns), r"\midrule", *map(row, table.rows), r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
