"""Progress on stderr."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from dsa.data.simulate import OnProgress

LINE_EVERY_S = 10.0


@contextmanager
def progress_bar(label: str) -> Iterator[OnProgress]:
    """Gives a function of cases done and cases in all. A terminal shows a bar, and a log gets a line now and then."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[figures]}")
    began_s = printed_s = time.perf_counter()  # on Windows, `monotonic` stands still for 16 ms at a time
    resumed: int | None = None

    def update(done: int, total: int) -> None:
        nonlocal resumed, printed_s
        resumed = done if resumed is None else resumed
        now_s = time.perf_counter()
        figures = f"{done:,}/{total:,} cases"
        if done > resumed:
            rate = (done - resumed) / (now_s - began_s)
            figures += f", {rate:,.1f} a second, {timedelta(seconds=round((total - done) / rate))} left"
        bar.update(task, completed=done, total=total, figures=figures)
        if not console.is_terminal and (now_s - printed_s > LINE_EVERY_S or resumed < done == total):
            console.print(f"{label}: {figures}", soft_wrap=True)
            printed_s = now_s

    if not console.is_terminal:  # some stages count no cases
        console.print(label, soft_wrap=True)
    with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=2) as bar:
        task = bar.add_task(label, total=None, figures="")
        yield update
