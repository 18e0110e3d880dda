import pytest


@pytest.fixture(scope="session")
def views():
    """Each process's attributes, as sets by view."""

    def views(behaviours):
        described = [
            {view: set(names) for view, names in behaviours.describe(row).items()}
            for row in range(len(behaviours))
        ]
        return {
            process: described[row]
            for process, row in behaviours.processes.select("process_id", "behaviour").iter_rows()
        }

    return views
