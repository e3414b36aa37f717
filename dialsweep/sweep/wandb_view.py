"""The saved wandb view of one sweep."""

from typing import Any

from dialsweep.record.model import Record

_LOSSES = ("stl", "mtl", "dal", "mlm")


def sweep_view(record: Record, entity: str, project: str, group: str) -> Any:
    from wandb_workspaces import workspaces
    from wandb_workspaces.reports import v2 as panels

    score = panels.SummaryMetric("score")
    columns = [
        panels.ParallelCoordinatesPlotColumn(
            metric=panels.Config(key), log=each.kind == "loguniform"
        )
        for key, each in record.dimensions.items()
    ]
    search = [
        panels.LinePlot(title="Dev score", x="Step", y=[f"dev/{record.metric}"]),
        panels.ParallelCoordinatesPlot(
            columns=[*columns, panels.ParallelCoordinatesPlotColumn(metric=score)]
        ),
        panels.ParameterImportancePlot(with_respect_to="score"),
    ]
    losses = [panels.LinePlot(title=name.upper(), x="Step", y=[f"loss/{name}"]) for name in _LOSSES]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=group,
        sections=[
            workspaces.Section(name="Search", panels=search, is_open=True),
            workspaces.Section(name="Losses", panels=losses, is_open=True),
        ],
        runset_settings=workspaces.RunsetSettings(filters=[workspaces.Metric("Group") == group]),
    )
