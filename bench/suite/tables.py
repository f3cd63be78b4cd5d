"""Markdown tables that are printed a line at a time."""


class Table:
    def __init__(self, columns: dict[str, int]) -> None:
        """Takes each column's title and width; a negative width aligns it to the left."""
        self.columns = columns

    def print_heading(self) -> None:
        self.print_line(*self.columns)
        self.print_line(
            *("-" * -n if n < 0 else "-" * (n - 1) + ":" for n in self.columns.values())
        )

    def print_line(self, *cells: str) -> None:
        padded = [
            cell.ljust(-width) if width < 0 else cell.rjust(width)
            for cell, width in zip(cells, self.columns.values(), strict=True)
        ]
        print(f"| {' | '.join(padded)} |", flush=True)
