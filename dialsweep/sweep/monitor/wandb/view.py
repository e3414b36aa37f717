"""The saved wandb view of one sweep."""

from typing import Any

from dialsweep.record.model import Record

_LOSSES = ("stl", "mtl", "dal", "mlm")


def sweep_view(record: Record, entity: str, project: str, group: str) -> Any:
    from wandb_workspaces import workspaces
    from wandb_workspaces.reports import v2 as panels

    class FlatColumn(panels.ParallelCoordinatesPlotColumn):
        def _to_model(self) -> Any:
            """The client would take the dots of a flat key for nesting."""
            accessor = f"config:{self.metric.name}.value"
            return super()._to_model().model_copy(update={"accessor": accessor})

    score = panels.SummaryMetric("score")
    columns = [
        FlatColumn(metric=panels.Config(key), log=each.kind == "loguniform")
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
        runset_settings=workspaces.RunsetSettings(
            filters=workspaces.And(workspaces.Metric("Group") == group)
        ),
    )
