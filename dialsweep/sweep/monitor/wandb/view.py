"""The saved wandb view of one sweep."""

from typing import Any

from dialsweep.record.model import Record
from dialsweep.sweep.monitor.wandb.result import TABLES


def sweep_view(record: Record, entity: str, project: str, group: str) -> Any:
    """The curves fill in while the sweep runs, and the closing run fills in the result."""
    from wandb_workspaces import workspaces
    from wandb_workspaces.reports import v2 as panels

    # A column cannot name a config key that has dots in it, so these read each run's summary.
    axes = {f"params/{key}": each.kind == "loguniform" for key, each in record.dimensions.items()}
    columns = [
        panels.ParallelCoordinatesPlotColumn(metric=panels.SummaryMetric(name), log=is_log)
        for name, is_log in (axes | {"score": False}).items()
    ]
    search = [
        panels.LinePlot(title=record.criterion.name, x="Step", y=["criterion"]),
        panels.ParallelCoordinatesPlot(columns=columns),
        panels.ParameterImportancePlot(with_respect_to="score"),
    ]
    losses = [panels.LinePlot(title="All losses", x="Step", metric_regex="^loss/")]
    titles = {
        key.rpartition(".")[2]: each.title
        for key, each in record.losses.items()
        if not key.startswith("pretrain.")
    }
    losses += [panels.LinePlot(title=titles[key], x="Step", y=[f"loss/{key}"]) for key in titles]
    result = [panels.WeavePanelSummaryTable(table_name=name) for name in TABLES]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=group,
        sections=[
            workspaces.Section(name="Result", panels=result, is_open=True),
            workspaces.Section(name="Search", panels=search, is_open=True),
            workspaces.Section(name="Losses", panels=losses, is_open=True),
        ],
        runset_settings=workspaces.RunsetSettings(
            filters=workspaces.And(workspaces.Metric("Group") == group)
        ),
    )
