"""Making sure early that a cluster's workers can see the input."""

from collections.abc import Sequence

from ...ops.formats.extents import Extent
from ...topology.connecting import ask_workers
from ...topology.schedulers import active_client


def check_visible(files: Sequence[Extent]) -> None:
    """Raise if the active Client has a worker that cannot see the files. The first and the last stand for all."""
    if (client := active_client()) is None:
        return
    for file in {file.path: file for file in (*files[:1], *files[-1:])}.values():
        answers = ask_workers(client, file.filesystem.exists, file.path)
        if blind := [address for address, sees in answers.items() if not sees]:
            raise FileNotFoundError(
                f"The worker at {blind[0]} cannot see {file.path}. Put the input where all workers can."
            )
